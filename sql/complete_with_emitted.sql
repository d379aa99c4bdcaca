-- Stores what these jobs emitted and records them as done, or does neither. It takes accept's arguments, and then
-- complete_jobs's.
create function webhook_inbox.complete_with_emitted(deliveries jsonb, bodies bytea, offers jsonb, lease_seconds int,
  event_ids bigint[], handlers text[], claims uuid[], durations int[], serial_handlers text[])
returns json language plpgsql as $$
declare
  -- An app's open transaction can hold a key for long. The jobs then commit one by one, and only that key's job waits.
  accepted json := webhook_inbox.accept(deliveries, bodies, offers, lease_seconds, lock_wait => '200ms');
begin
  call webhook_inbox.complete_own_jobs(event_ids, handlers, claims, durations, serial_handlers);
  return accepted;
end $$;
