-- Ends these jobs, and passes their serial keys on. The arrays run in step. With `recorded` they are kept as
-- cancelled, or as dismissed if they were dead. Without it nothing is left of them.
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
      select event_id, handler, type, attempts, 0, clock_timestamp(), case when state = 'dead' then 'dismissed' else 'cancelled' end, error
      from gone where recorded
    )
    select handler, array_agg(event_id) as ids, array_agg(distinct serial_key) filter (where serial_key is not null) as keys,
      array_agg(serial_key) filter (where state = 'running' and serial_key is not null) as busy
    from gone group by handler
  loop
    if ended.keys is not null then
      perform webhook_inbox.advance_keys(ended.handler, ended.keys);
    end if;
    if ended.busy is not null then
      -- A running attempt learns that it was cancelled at its next renewal, and until then its key is not really free.
      update webhook_inbox.jobs set due_at = greatest(due_at, clock_timestamp() + interval '5 seconds')
      where handler = ended.handler and serial_key = any (ended.busy) and state = 'front';
    end if;
    return query select unnest(ended.ids), ended.handler::text collate "default";
  end loop;
end $$;
