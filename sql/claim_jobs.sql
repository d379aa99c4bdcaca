-- Claims due jobs in the given states, oldest first, until max_jobs or max_bytes is reached.
create function webhook_inbox.claim_jobs(
  of_handler text, pattern text, states webhook_inbox.job_state[], new_claim uuid, max_jobs int, max_bytes bigint,
  lease_seconds int)
returns table (id bigint, source text, type text, dedupe_key text, body bytea, attempts int, keyed boolean, deferred_since timestamptz)
language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
set lock_timeout = '5s' as $$
#variable_conflict use_column
declare
  wanted webhook_inbox.job_state;
begin
  if (select paused_until > now() from webhook_inbox.handlers where name = of_handler) then return; end if;
  -- A claim that a crash forgot could be given out again while its first holder is still running.
  perform webhook_inbox.commit_durably();

  foreach wanted in array states loop
    return query
    with due as materialized (
      select event_id, due_at, attempts, serial_key, deferred_since from webhook_inbox.jobs
      where handler = of_handler and state = wanted and due_at <= now() and type ~ pattern
      order by due_at, event_id limit max_jobs for update skip locked
    ), fitting as materialized (
      select * from (
        select due.*, e.*, sum(e.size) over (rows unbounded preceding) - e.size as bytes_before
        from due, lateral (select size, source, type, dedupe_key, body from webhook_inbox.events where id = due.event_id limit 1) e
      ) sized where bytes_before < max_bytes
    ), claimed as (
      update webhook_inbox.jobs
      set state = 'running', claim = new_claim, due_at = now() + make_interval(secs => lease_seconds)
      where event_id = any (array(select event_id from fitting)) and handler || '' = of_handler
    )
    select event_id, source::text, type::text, dedupe_key, body, attempts, serial_key is not null, deferred_since from fitting;
    exit when found;
  end loop;
end $$;
