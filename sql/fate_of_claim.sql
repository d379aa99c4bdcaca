-- Says whether the job still has this claim, is done, or was cancelled or taken over. It waits for a commit in progress.
create function webhook_inbox.fate_of_claim(of_event bigint, of_handler text, own_claim uuid) returns text language plpgsql
set lock_timeout = '5s' as $$
begin
  if (select (job).claim from webhook_inbox.lock_jobs(array[of_event], array[of_handler])) = own_claim then return 'leased'; end if;
  return case when exists (
    select from webhook_inbox.done_jobs
    where handler = of_handler and type = (select type from webhook_inbox.events where id = of_event) and event_id = of_event
      and ended_as is null) then 'done' else 'lost' end;
end $$;
