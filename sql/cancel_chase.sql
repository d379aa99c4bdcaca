create function webhook_inbox.cancel_chase(chase_id bigint) returns void language plpgsql as $$
declare
  handlers text[] := array(select handler from webhook_inbox.jobs_of(chase_id));
begin
  if handlers <> '{}' then
    perform webhook_inbox.cancel_jobs(array_fill(chase_id, array[cardinality(handlers)]), handlers, true);
  end if;
end $$;
