-- Gives each of these serial keys that is free to the oldest job behind it. The caller holds serial_lock.
-- The ranges and orders choose the indexes, as in lock_jobs.
create function webhook_inbox.advance_keys(of_handler text, keys uuid[]) returns void language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off
set jit = off as $$
declare
  next_ids bigint[] := array(
    select oldest.event_id from unnest(keys) key, lateral (
      select event_id from webhook_inbox.jobs
      where handler = of_handler and serial_key between key and key and state = 'behind'
      order by serial_key, coalesce(not_before, webhook_inbox.time_of(event_id)), event_id limit 1) oldest
    where (select true from webhook_inbox.jobs
           where handler = of_handler and serial_key between key and key and state not in ('behind', 'dead')
           order by serial_key limit 1) is null);
  row_ids tid[];
begin
  if next_ids = '{}' then return; end if;
  row_ids := array(select row_id from webhook_inbox.lock_jobs(next_ids, array_fill(of_handler, array[cardinality(next_ids)])));
  update webhook_inbox.jobs set state = 'front' where ctid = any (row_ids);
end $$;
