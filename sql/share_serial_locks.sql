-- For whoever may free these handlers' serial keys, before any row lock. key_jobs says why.
create function webhook_inbox.share_serial_locks(handlers text[]) returns void language plpgsql as $$
begin
  perform pg_advisory_xact_lock_shared(webhook_inbox.serial_lock(name)) from (select distinct unnest(handlers) as name order by 1) h;
end $$;
