-- Stores what these jobs emitted and records them as done, or does neither. It takes accept's arguments, and then
-- complete_jobs's.
create function webhook_inbox.complete_with_emitted(deliveries jsonb, bodies bytea, offers jsonb, lease_seconds int,
  event_ids bigint[], handlers text[], claims uuid[], durations int[], serial_handlers text[])
returns json language plpgsql as $$
declare
  accepted json := webhook_inbox.accept(deliveries, bodies, offers, lease_seconds);
begin
  call webhook_inbox.complete_own_jobs(event_ids, handlers, claims, durations, serial_handlers);
  return accepted;
end $$;
