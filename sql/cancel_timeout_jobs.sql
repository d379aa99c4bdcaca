-- Cancels the unfinished jobs of a group's timeout event.
create function webhook_inbox.cancel_timeout_jobs(timeout_event_id bigint) returns void language plpgsql as $$
declare
  handlers text[] := array(select handler from webhook_inbox.jobs_of(timeout_event_id));
begin
  if handlers <> '{}' then
    perform webhook_inbox.cancel_jobs(array_fill(timeout_event_id, array[cardinality(handlers)]), handlers, true);
  end if;
end $$;
