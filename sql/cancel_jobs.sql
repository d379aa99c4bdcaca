-- Ends these jobs, and passes their serial keys on. The arrays have one item for each job. With `recorded` they are kept as
-- cancelled, or as dismissed if they were dead. Without `recorded`, their events count as missed again.
create function webhook_inbox.cancel_jobs(event_ids bigint[], handlers text[], recorded boolean)
returns table (event_id bigint, handler text) language plpgsql
set plan_cache_mode = force_custom_plan set enable_seqscan = off set jit = off as $$
#variable_conflict use_column
declare
  row_ids tid[];
  ended record;
begin
  perform pg_advisory_xact_lock(webhook_inbox.serial_lock(name)) from (select distinct unnest(handlers) as name order by 1) h;
  row_ids := array(select row_id from webhook_inbox.lock_jobs(event_ids, handlers));

  for ended in
    with gone as (
      delete from webhook_inbox.jobs where ctid = any (row_ids) returning *
    ), kept as (
      insert into webhook_inbox.done_jobs (event_id, handler, type, attempts, duration_ms, finished_at, ended_as, last_error)
      select event_id, handler, type, attempts + (state = 'running')::int, 0, clock_timestamp(),
        case when state = 'dead' then 'dismissed' else 'cancelled' end, error
      from gone where recorded
    ), interrupted as (
      -- The handler of a running job goes on until it notices. So the attempt's row takes over the lease and the serial
      -- key or partition. No other job takes its place until the attempt has ended.
      insert into webhook_inbox.attempts (event_id, handler, attempt, outcome, finished_at, claim, serial_key, leased_until)
      select event_id, handler, attempts + 1, 'cancelled', clock_timestamp(), claim, coalesce(serial_key, partition_key), due_at
      from gone where state = 'running'
    )
    select handler, array_agg(event_id) as ids, array_agg(distinct serial_key) filter (where serial_key is not null) as keys
    from gone group by handler
  loop
    if ended.keys is not null then
      perform webhook_inbox.advance_keys(ended.handler, ended.keys);
    end if;
    return query select unnest(ended.ids), ended.handler::text collate "default";
  end loop;
end $$;
