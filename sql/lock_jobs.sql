-- Locks these jobs, and returns each job that exists with its position in the arrays. Change the jobs in a later
-- statement, with `where ctid = any (<the row_ids>)`.
--
-- After vacuum has seen `jobs` empty, the planner assumes that the table is empty at any size. A plain join may then
-- read the whole table for each job. Here the ranges and the order leave the planner only the primary key.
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
