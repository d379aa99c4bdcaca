-- Extends these leases, and returns the positions of the jobs that are no longer this process's. The lease of a
-- cancelled attempt is extended too, since its handler may still be running.
-- The ranges and the order choose the primary key, as in lock_jobs.
create function webhook_inbox.renew_leases(event_ids bigint[], handlers text[], claims uuid[], lease_seconds int)
returns int[] language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off
set jit = off as $$
declare
  row_ids tid[];
  lost int[];
begin
  select array_agg(found.row_id) filter (where found.claim = given.claim),
    array_agg(n) filter (where found.claim is distinct from given.claim)
  into row_ids, lost
  from unnest(event_ids, handlers, claims) with ordinality as given (event_id, handler, claim, n) left join lateral (
    select ctid as row_id, claim from webhook_inbox.jobs j
    where j.event_id between given.event_id and given.event_id and j.handler between given.handler and given.handler
    order by j.event_id, j.handler limit 1) found on true;

  -- A locked job is being finished. Waiting for its lock would delay the other renewals.
  update webhook_inbox.jobs set due_at = now() + make_interval(secs => lease_seconds)
  where ctid = any (array(select ctid from webhook_inbox.jobs where ctid = any (row_ids) and claim = any (claims) for update skip locked));
  if lost is not null then
    update webhook_inbox.attempts set leased_until = now() + make_interval(secs => lease_seconds)
    where ctid = any (array(
      select ctid from webhook_inbox.attempts
      where event_id = any (event_ids) and claim = any (claims) and leased_until is not null for update skip locked));
  end if;
  return coalesce(lost, '{}');
end $$;
