-- Locks these jobs, and returns those that exist with their places in the lists. Change them in a later statement, by
-- `where ctid = any (<the row_ids>)`.
--
-- Once vacuum has seen `jobs` empty, the planner takes it for empty at any size, and a plain join may then read the
-- whole table for each job. Here the ranges and the order leave it only the primary key.
create function webhook_inbox.lock_jobs(event_ids bigint[], handlers text[])
returns table (n bigint, row_id tid, job webhook_inbox.jobs) language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off
set jit = off as $$
begin
  return query
  select wanted.n, found.ctid, found.j from unnest(event_ids, handlers) with ordinality as wanted (event_id, handler, n),
    lateral (
      select j.ctid, j from webhook_inbox.jobs j
      where j.event_id between wanted.event_id and wanted.event_id and j.handler between wanted.handler and wanted.handler
      order by j.event_id, j.handler limit 1 for update) found;
end $$;
