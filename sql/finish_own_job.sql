-- The last statement of a handler's transaction. Raising is what keeps the COMMIT sent with it from running.
create function webhook_inbox.finish_own_job(endings jsonb, serial_handlers text[]) returns void language plpgsql as $$
begin
  if webhook_inbox.finish_jobs(endings, serial_handlers) = 0 then
    raise 'The job was taken over or cancelled, so its writes are rolled back.' using errcode = 'WI001';
  end if;
end $$;
