-- Call this before any row lock, in a transaction that may free these handlers' serial keys. It keeps key_jobs from
-- queueing a job behind a holder that is just finishing.
create function webhook_inbox.share_serial_locks(handlers text[]) returns void language plpgsql as $$
begin
  perform pg_advisory_xact_lock_shared(webhook_inbox.serial_lock(name)) from (select distinct unnest(handlers) as name order by 1) h;
end $$;
