-- The last statement of a handler's transaction. A COMMIT follows in the same message, and only an error can stop it.
create procedure webhook_inbox.complete_own_jobs(event_ids bigint[], handlers text[], claims uuid[], durations int[], serial_handlers text[])
language plpgsql as $$
begin
  if webhook_inbox.complete_jobs(event_ids, handlers, claims, durations, serial_handlers) < cardinality(event_ids) then
    raise 'The job was taken over or cancelled, so its writes are rolled back.' using errcode = 'WI001';
  end if;
end $$;
