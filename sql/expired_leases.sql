-- The running jobs whose leases have run out.
create function webhook_inbox.expired_leases(max_jobs int) returns setof webhook_inbox.jobs language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off
set jit = off as $$
begin
  return query
  select expired.* from webhook_inbox.handlers h, lateral webhook_inbox.due_jobs(h.name, '', 'running', '-infinity', max_jobs) expired
  limit max_jobs;
end $$;
