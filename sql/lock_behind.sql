-- Locks and returns the oldest jobs that wait for a key. The range and the order leave the planner only the index
-- jobs_behind_by_age.
create function webhook_inbox.lock_behind(of_handler text, pattern text, key uuid, max_jobs int)
returns table (row_id tid, event_id bigint, place bigint) language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off
set jit = off as $$
#variable_conflict use_column
begin
  return query
  select row_id, event_id, row_number() over () from (
    select ctid as row_id, event_id from webhook_inbox.jobs
    where handler = of_handler and serial_key between key and key and state = 'behind' and type ~ pattern
    order by serial_key, webhook_inbox.first_due_at(event_id, not_before), event_id limit max_jobs for update skip locked) oldest;
end $$;
