-- Prepares the transaction of a claim. Returns false if the handler is paused.
create function webhook_inbox.begin_claim(of_handler text, lease_seconds int) returns boolean language plpgsql as $$
begin
  if (select paused_until > now() from webhook_inbox.handlers where name = of_handler) then return false; end if;
  -- If a crash of Postgres lost this claim, the job could be claimed again while its first attempt is still running.
  perform webhook_inbox.commit_durably();
  -- If the caller freezes while it is sent a large answer, this statement must not keep the jobs locked for ever.
  perform set_config('tcp_user_timeout', (lease_seconds * 1000 + 3000)::text, true);
  return true;
end $$;
