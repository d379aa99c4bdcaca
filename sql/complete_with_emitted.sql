-- Stores what these jobs emitted and records the jobs as done, or does neither. The first four arguments are for
-- accept, and the others are for complete_jobs.
create function webhook_inbox.complete_with_emitted(deliveries jsonb, bodies bytea, offers jsonb, lease_seconds int,
  event_ids bigint[], handlers text[], claims uuid[], durations int[], serial_handlers text[])
returns json language plpgsql as $$
declare
  -- An app's open transaction can lock a dedupe key for long. This statement then gives up, and its jobs commit one by
  -- one. So only the job that emitted that key waits.
  accepted json := webhook_inbox.accept(deliveries, bodies, offers, lease_seconds, lock_wait => '200ms');
begin
  call webhook_inbox.complete_own_jobs(event_ids, handlers, claims, durations, serial_handlers);
  return accepted;
end $$;
