-- Removes the bodies and the jobs of those of these timers that are not due yet, and returns how many timers that is.
-- No action of an operator gives a job to an event without a body. `called_off` has the timers that no new timer replaces.
create function webhook_inbox.withdraw_timers(ids bigint[], called_off bigint[]) returns int language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off
set jit = off as $$
declare
  waiting bigint[] := array(
    select id from webhook_inbox.events where id = any (ids) and not_before > clock_timestamp() and erased_by is null);
begin
  if waiting = '{}' then return 0; end if;
  -- A claim skips locked jobs. So if a timer is still not due after this statement, none of its jobs has started.
  -- The range and the order leave the planner only the primary key.
  perform from unnest(waiting) id, lateral (
    select from webhook_inbox.jobs where event_id between id and id order by event_id, handler for update) locked;

  with withdrawn as (
    update webhook_inbox.events
    set body = null, dedupe_key = '', erased_by = case when id = any (called_off) then 'unschedule' else 'schedule' end::webhook_inbox.eraser
    where id = any (waiting) and not_before > clock_timestamp() and erased_by is null returning id
  )
  select array(table withdrawn) into waiting;
  -- This is a new statement, so it also sees the jobs of a replay for which the update above had to wait.
  delete from webhook_inbox.jobs where ctid = any (array(
    select row_id from unnest(waiting) id, lateral (
      select ctid as row_id from webhook_inbox.jobs where event_id between id and id order by event_id, handler) found));
  return cardinality(waiting);
end $$;
