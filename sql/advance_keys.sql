-- Gives each of these serial keys that is free to the oldest job behind it. The caller holds serial_lock.
-- With `new_due_at`, those jobs go to that place in the queue.
create function webhook_inbox.advance_keys(of_handler text, keys uuid[], new_due_at timestamptz default null)
returns void language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off
set jit = off as $$
declare
  next_ids bigint[] := array(
    select oldest.event_id from unnest(keys) key, webhook_inbox.next_behind(of_handler, key) oldest
    -- This uses the key of `oldest`, so that the holder is looked up only for a key that has a job waiting.
    where (select true from webhook_inbox.holder_of(of_handler, oldest.serial_key)) is null);
  row_ids tid[];
begin
  if next_ids = '{}' then return; end if;
  row_ids := array(select row_id from webhook_inbox.lock_jobs(next_ids, array_fill(of_handler, array[cardinality(next_ids)])));
  update webhook_inbox.jobs set state = 'front', due_at = coalesce(new_due_at, due_at) where ctid = any (row_ids);
end $$;
