-- Records jobs as done, and returns how many. The first four arrays have one item for each job. A job is completed only
-- if it still has the given claim, so a worker whose job was taken over or cancelled changes nothing.
create function webhook_inbox.complete_jobs(event_ids bigint[], handlers text[], claims uuid[], durations int[], serial_handlers text[])
returns int language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off
set jit = off set lock_timeout = '5s' as $$
declare
  durability text := webhook_inbox.commit_durably();
  row_ids tid[];
  freed_handlers text[];
  freed_keys uuid[];
  replayed int[];
begin
  if serial_handlers <> '{}' then perform webhook_inbox.share_serial_locks(serial_handlers); end if;

  -- This locks the jobs as lock_jobs does. Calling that function would start one more query for each commit.
  with owned as materialized (
    select n, j.* from unnest(handlers) with ordinality as given (name, n), lateral (
      select ctid as row_id, event_id, handler, type, attempts, claim, serial_key, run_again from webhook_inbox.jobs
      where event_id between event_ids[n] and event_ids[n] and handler between name and name
      order by event_id, handler limit 1 for update) j
    where claim = claims[n]
  ), recorded as (
    insert into webhook_inbox.done_jobs (event_id, handler, type, attempts, duration_ms, finished_at)
    -- Not now(), which is the start of a handler's transaction.
    select event_id, handler, type, attempts + 1, durations[n], statement_timestamp() from owned
  )
  select array_agg(row_id), array_agg(handler) filter (where serial_key is not null), array_agg(serial_key) filter (where serial_key is not null),
    array_agg(n) filter (where run_again)
  into row_ids, freed_handlers, freed_keys, replayed from owned;
  delete from webhook_inbox.jobs where ctid = any (row_ids);

  if coalesce(cardinality(row_ids), 0) < cardinality(event_ids) then
    perform webhook_inbox.end_cancelled_attempts(event_ids, claims);
  end if;
  if replayed is not null then
    perform webhook_inbox.replay_ended(array_agg(event_ids[n]), array_agg(handlers[n])) from unnest(replayed) n;
  end if;
  if freed_keys is not null then
    perform webhook_inbox.advance_keys(handler, array_agg(key)) from unnest(freed_handlers, freed_keys) as freed (handler, key) group by handler;
  end if;
  return coalesce(cardinality(row_ids), 0);
end $$;
