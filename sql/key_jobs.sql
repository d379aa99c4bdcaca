-- Stores these jobs' serial keys. The oldest job of a free key gets the key, and the other jobs wait behind it. A job
-- whose key is null gets a random key, and so waits for no other job.
--
-- This takes serial_lock exclusively, and whatever frees a key takes it shared. Both do so before any row lock. Without
-- the lock, a job could be queued behind a holder that is just finishing, and would wait for ever.
create function webhook_inbox.key_jobs(of_handler text, event_ids bigint[], keys text[]) returns void language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off
set jit = off set lock_timeout = '5s' as $$
declare
  row_ids tid[];
  -- The serial keys by event id. With stale statistics, a join in place of this lookup could read the whole table.
  key_of jsonb;
  leaders bigint[];
  overtaken bigint[];
  to_advance uuid[];
begin
  perform pg_advisory_xact_lock(webhook_inbox.serial_lock(of_handler));
  with with_key as materialized (
    select row_id, (job).event_id, coalesce(webhook_inbox.hash_key(keys[n]), gen_random_uuid()) as key,
      webhook_inbox.first_due_at((job).event_id, (job).not_before) as since
    from webhook_inbox.lock_jobs(event_ids, array_fill(of_handler, array[cardinality(event_ids)]))
    where (job).state = 'ready'
  ), by_key as materialized (
    select key, oldest.event_id, holder.event_id as holder_id,
      holder.event_id is null and (select true from webhook_inbox.next_behind(of_handler, key)) is null as leads,
      (holder.since, holder.event_id) > (oldest.since, oldest.event_id) as overtakes
    from (select distinct on (key) * from with_key order by key, since, event_id) oldest
    left join lateral webhook_inbox.holder_of(of_handler, key) holder on true
  )
  select * into row_ids, key_of, leaders, overtaken, to_advance
  from (select array_agg(row_id), jsonb_object_agg(event_id, key) from with_key) jobs,
    (select array_agg(event_id) filter (where leads) as leaders, array_agg(holder_id) filter (where overtakes) as overtaken,
       array_agg(key) filter (where overtakes or holder_id is null and not leads) as to_advance from by_key) fates;

  update webhook_inbox.jobs set serial_key = (key_of ->> event_id::text)::uuid,
    state = case when event_id = any (leaders) then 'front' else 'behind' end::webhook_inbox.job_state
  where ctid = any (row_ids);

  -- A replayed job can be older than the job that holds its key. That job then gives up the key, unless it has started.
  if overtaken is not null then
    row_ids := array(
      select row_id from webhook_inbox.lock_jobs(overtaken, array_fill(of_handler, array[cardinality(overtaken)]))
      where (job).state in ('front', 'suspect'));
    update webhook_inbox.jobs set state = 'behind' where ctid = any (row_ids);
  end if;
  if to_advance is not null then perform webhook_inbox.advance_keys(of_handler, to_advance); end if;
end $$;
