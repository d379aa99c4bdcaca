-- Records jobs as done, and returns how many. The first four arrays have one item for each job. A job is completed only
-- if it still has the given claim, so a worker whose job was taken over or cancelled changes nothing.
create function webhook_inbox.complete_jobs(event_ids bigint[], handlers text[], claims uuid[], durations int[], serial_handlers text[])
returns int language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off
set jit = off set lock_timeout = '5s' as $$
declare
  row_ids tid[];
  freed webhook_inbox.jobs[];
  replayed webhook_inbox.jobs[];
begin
  perform webhook_inbox.commit_durably();
  if serial_handlers <> '{}' then perform webhook_inbox.share_serial_locks(serial_handlers); end if;

  with owned as materialized (
    select n, row_id, job from webhook_inbox.lock_jobs(event_ids, handlers) where (job).claim = claims[n]
  ), recorded as (
    insert into webhook_inbox.done_jobs (event_id, handler, type, attempts, duration_ms, finished_at)
    -- Not now(), which is the start of a handler's transaction.
    select (job).event_id, (job).handler, (job).type, (job).attempts + 1, durations[n], statement_timestamp() from owned
  )
  select array_agg(row_id), array_agg(job) filter (where (job).serial_key is not null), array_agg(job) filter (where (job).run_again)
  into row_ids, freed, replayed from owned;
  delete from webhook_inbox.jobs where ctid = any (row_ids);

  if coalesce(cardinality(row_ids), 0) < cardinality(event_ids) then
    perform webhook_inbox.end_cancelled_attempts(event_ids, claims);
  end if;
  if replayed is not null then
    perform webhook_inbox.replay_ended(array_agg(event_id), array_agg(handler)) from unnest(replayed);
  end if;
  if freed is not null then
    perform webhook_inbox.advance_keys(handler, array_agg(serial_key)) from unnest(freed) group by handler;
  end if;
  return coalesce(cardinality(row_ids), 0);
end $$;
