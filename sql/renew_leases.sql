-- Extends these leases, and returns the places in the lists of those that are no longer held.
-- The ranges and the order choose the primary key, as in lock_jobs.
create function webhook_inbox.renew_leases(event_ids bigint[], handlers text[], claims uuid[], lease_seconds int)
returns int[] language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off
set jit = off as $$
declare
  row_ids tid[];
  lost int[];
begin
  select array_agg(found.row_id) filter (where found.claim = held.claim),
    array_agg(n) filter (where found.claim is distinct from held.claim)
  into row_ids, lost
  from unnest(event_ids, handlers, claims) with ordinality as held (event_id, handler, claim, n) left join lateral (
    select ctid as row_id, claim from webhook_inbox.jobs j
    where j.event_id between held.event_id and held.event_id and j.handler between held.handler and held.handler
    order by j.event_id, j.handler limit 1) found on true;

  -- A row that is locked is being finished, and waiting for it would hold up the others.
  update webhook_inbox.jobs set due_at = now() + make_interval(secs => lease_seconds)
  where ctid = any (array(select ctid from webhook_inbox.jobs where ctid = any (row_ids) and claim = any (claims) for update skip locked));
  return coalesce(lost, '{}');
end $$;
