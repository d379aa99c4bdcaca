-- Says what has become of a job that the caller claimed `age_ms` ago. 'leased': the job still has this claim. 'done': this
-- claim's attempt completed the job. 'lost': the job was cancelled or taken over. It waits for a commit in progress.
create function webhook_inbox.fate_of_claim(of_event bigint, of_handler text, own_claim uuid, age_ms float8)
returns text language plpgsql set lock_timeout = '5s' as $$
begin
  if (select (job).claim from webhook_inbox.lock_jobs(array[of_event], array[of_handler])) = own_claim then return 'leased'; end if;
  -- Another process may have completed the job. In that case this claim was ended first, which left a row in `attempts`.
  if exists (
    select from webhook_inbox.attempts
    where event_id = of_event and handler = of_handler and outcome in ('cancelled', 'crashed', 'dead')
      and finished_at > now() - make_interval(secs => age_ms / 1000)) then return 'lost'; end if;
  return case when exists (
    select from webhook_inbox.done_jobs
    where handler = of_handler and type = (select type from webhook_inbox.events where id = of_event) and event_id = of_event
      and ended_as is null) then 'done' else 'lost' end;
end $$;
