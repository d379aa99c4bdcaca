-- Claims due jobs from the first of `states` that has any, oldest first, until max_jobs or max_bytes is reached. It
-- skips jobs that were due before `from_due_at`. That spares it the index entries of finished jobs.
-- `in_order_from` is set for a handler with serial keys, and is the `known_start` of start_without_key.
create function webhook_inbox.claim_jobs(
  of_handler text, pattern text, states webhook_inbox.job_state[], from_due_at timestamptz, in_order_from timestamptz,
  new_claim uuid, max_jobs int, max_bytes bigint, lease_seconds int)
returns table (id bigint, source text, type text, dedupe_key text, body bytea, encrypted_with text, headers json,
  parent_id bigint, depth smallint, trace text, due_ms float8, history json)
language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off
set jit = off set lock_timeout = '5s' as $$
#variable_conflict use_column
declare
  wanted webhook_inbox.job_state;
  row_ids tid[];
  event_ids bigint[];
  due_times float8[];
  histories json[];
begin
  if not webhook_inbox.begin_claim(of_handler, lease_seconds) then return; end if;

  foreach wanted in array states loop
    select array_agg(row_id), array_agg(event_id), array_agg(floor(date_part('epoch', due_at) * 1000)), array_agg(history)
    into row_ids, event_ids, due_times, histories
    from (
      select ctid as row_id, event_id, due_at, webhook_inbox.job_history(j, serial_key, null) as history from webhook_inbox.jobs j
      where handler = of_handler and state = wanted and due_at between from_due_at and now() and type ~ pattern
        -- Until an older job's serial key is computed, nobody knows whether this job must wait for the older job.
        and (in_order_from is null or (webhook_inbox.first_due_at(event_id, not_before) < (select without_key.due_at
          from webhook_inbox.due_jobs(of_handler, pattern, 'ready', webhook_inbox.start_without_key(of_handler, in_order_from), 1) without_key)) is not false)
        -- A cancelled attempt keeps its serial key until it has ended.
        and (serial_key is null or serial_key <> all (array(
          select a.serial_key from webhook_inbox.attempts a
          where a.handler = of_handler and a.leased_until > now() and a.serial_key is not null)))
      order by due_at, event_id limit max_jobs for update skip locked) due;
    continue when row_ids is null;

    return query
    with fitting as materialized (
      select * from webhook_inbox.read_events(event_ids, max_bytes)
    ), claimed as (
      update webhook_inbox.jobs set state = 'running', claim = new_claim, claimed_at = now(),
        due_at = now() + make_interval(secs => lease_seconds)
      where ctid = any (row_ids[:(select max(n) from fitting)])
    )
    select id, source, type, dedupe_key, body, encrypted_with, headers, parent_id, depth, trace, due_times[n], histories[n] from fitting;
    return;
  end loop;
end $$;
