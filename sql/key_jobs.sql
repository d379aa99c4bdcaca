-- Queues jobs behind their serial keys. A job with a null key gets one of its own, and so waits for nobody.
--
-- Whoever frees a key takes serial_lock shared, and this takes it exclusively, both before any row lock. Without it a
-- job could be queued behind a holder that is just leaving, and wait for ever.
create function webhook_inbox.key_jobs(of_handler text, event_ids bigint[], keys text[]) returns void language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off
set jit = off set lock_timeout = '5s' as $$
declare
  row_ids tid[];
  -- By event id, since a join could read the whole table: see lock_jobs.
  key_of jsonb;
  leaders bigint[];
  -- In step, for the jobs whose key is in use.
  queued uuid[];
  queued_ids bigint[];
  queued_since timestamptz[];
  overtaken bigint[];
begin
  perform pg_advisory_xact_lock(webhook_inbox.serial_lock(of_handler));
  with keyed as materialized (
    select row_id, (job).event_id, coalesce(webhook_inbox.hash_key(keys[n]), gen_random_uuid()) as key,
      webhook_inbox.first_due_at((job).event_id, (job).not_before) as since
    from webhook_inbox.lock_jobs(event_ids, array_fill(of_handler, array[cardinality(event_ids)]))
    where (job).state = 'ready'
  ), placed as materialized (
    select *, row_number() over (partition by key order by since, event_id) = 1
      and (select true from webhook_inbox.holder_of(of_handler, key)) is null
      and (select true from webhook_inbox.next_behind(of_handler, key)) is null as leads
    from keyed
  )
  select array_agg(row_id), jsonb_object_agg(event_id, key), array_agg(event_id) filter (where leads),
    array_agg(key) filter (where not leads), array_agg(event_id) filter (where not leads), array_agg(since) filter (where not leads)
  into row_ids, key_of, leaders, queued, queued_ids, queued_since from placed;

  update webhook_inbox.jobs set serial_key = (key_of ->> event_id::text)::uuid,
    state = case when event_id = any (leaders) then 'front' else 'behind' end::webhook_inbox.job_state
  where ctid = any (row_ids);
  if queued is null then return; end if;

  -- A replayed job can be older than its key's holder, which then steps back unless it has started.
  overtaken := array(
    select holder.event_id
    from unnest(queued, queued_ids, queued_since) as q (key, event_id, since), webhook_inbox.holder_of(of_handler, q.key) holder
    where (holder.since, holder.event_id) > (q.since, q.event_id));
  if overtaken <> '{}' then
    row_ids := array(
      select row_id from webhook_inbox.lock_jobs(overtaken, array_fill(of_handler, array[cardinality(overtaken)]))
      where (job).state in ('front', 'suspect'));
    update webhook_inbox.jobs set state = 'behind' where ctid = any (row_ids);
  end if;
  perform webhook_inbox.advance_keys(of_handler, array(select distinct unnest(queued)));
end $$;
