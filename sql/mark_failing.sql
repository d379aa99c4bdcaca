-- Marks a handler as failing. Makes `inbox:handler.failing` with this payload, unless that was done in the last hour.
-- `parent` is the event whose attempt failed.
create function webhook_inbox.mark_failing(of_handler text, payload text, parent bigint) returns void language plpgsql as $$
begin
  update webhook_inbox.handlers set failing_since = clock_timestamp() where name = of_handler and failing_since is null;
  update webhook_inbox.handlers set failing_alerted_at = now()
  where name = of_handler and (failing_alerted_at > now() - interval '1 hour') is not true;
  if found then
    perform webhook_inbox.make_system_event('handler.failing', gen_random_uuid()::text, payload, parent);
  end if;
end $$;
