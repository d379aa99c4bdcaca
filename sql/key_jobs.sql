-- Queues jobs behind their serial keys. A job with a null key gets one of its own, and so waits for nobody.
--
-- Whoever frees a key takes serial_lock shared, and this takes it exclusively, both before any row lock. Without it a
-- job could be queued behind a holder that is just leaving, and wait for ever.
create function webhook_inbox.key_jobs(of_handler text, event_ids bigint[], keys text[]) returns void language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off
set jit = off set lock_timeout = '5s' as $$
declare
  locked record;
  key uuid;
  queued uuid[] := '{}';
  queued_ids bigint[] := '{}';
  queued_since timestamptz[] := '{}';
  overtaken bigint[];
  row_ids tid[];
begin
  perform pg_advisory_xact_lock(webhook_inbox.serial_lock(of_handler));
  for locked in
    select n, row_id, coalesce((job).not_before, webhook_inbox.time_of((job).event_id)) as since
    from webhook_inbox.lock_jobs(event_ids, array_fill(of_handler, array[cardinality(event_ids)]))
    where (job).state = 'ready'
  loop
    key := coalesce(webhook_inbox.hash_key(keys[locked.n]), gen_random_uuid());
    update webhook_inbox.jobs set state = 'behind', serial_key = key where ctid = locked.row_id;
    queued := queued || key;
    queued_ids := queued_ids || event_ids[locked.n];
    queued_since := queued_since || locked.since;
  end loop;

  -- A replayed job can be older than its key's holder, which then steps back unless it has started.
  overtaken := array(
    select holder.event_id from unnest(queued, queued_ids, queued_since) as q (key, event_id, since), lateral (
      select event_id, coalesce(not_before, webhook_inbox.time_of(event_id)) as since from webhook_inbox.jobs
      where handler = of_handler and serial_key between q.key and q.key and state not in ('behind', 'dead')
      order by serial_key limit 1) holder
    where (holder.since, holder.event_id) > (q.since, q.event_id));
  if overtaken <> '{}' then
    row_ids := array(
      select row_id from webhook_inbox.lock_jobs(overtaken, array_fill(of_handler, array[cardinality(overtaken)]))
      where (job).state in ('front', 'suspect'));
    update webhook_inbox.jobs set state = 'behind' where ctid = any (row_ids);
  end if;
  perform webhook_inbox.advance_keys(of_handler, array(select distinct unnest(queued)));
end $$;
