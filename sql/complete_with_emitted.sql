-- Stores what these jobs emitted and scheduled, and records the jobs as done, or does none of that. The first four
-- arguments are for accept, the next two for move_timers, and the next five for complete_jobs.
create function webhook_inbox.complete_with_emitted(deliveries jsonb, bodies bytea, offers jsonb, lease_seconds int,
  timer_calls jsonb, timer_bodies bytea, event_ids bigint[], handlers text[], claims uuid[], durations int[], serial_handlers text[],
  lock_wait text)
returns json language plpgsql as $$
declare
  accepted json := '{"ids": [], "jobs": [], "others": [], "madeSystemEvents": false}';
begin
  if deliveries <> '[]' then accepted := webhook_inbox.accept(deliveries, bodies, offers, lease_seconds, lock_wait); end if;
  if timer_calls <> '[]' then perform webhook_inbox.move_timers(timer_calls, timer_bodies, lock_wait); end if;
  call webhook_inbox.complete_own_jobs(event_ids, handlers, claims, durations, serial_handlers);
  return accepted;
end $$;
