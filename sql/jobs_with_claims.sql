-- The running jobs that have any of these claims.
create function webhook_inbox.jobs_with_claims(claims uuid[]) returns setof webhook_inbox.jobs language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
begin
  return query
  select j.* from webhook_inbox.handlers h,
    lateral (select * from webhook_inbox.jobs where handler = h.name and state = 'running' offset 0) j
  where j.claim = any (claims);
end $$;
