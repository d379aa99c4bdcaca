-- Records how attempts ended, and returns how many were done. An ending counts only while its claim is the job's
-- claim, so a worker whose job was taken over changes nothing.
create function webhook_inbox.finish_jobs(endings jsonb, serial_handlers text[]) returns int language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
set enable_hashjoin = off set enable_mergejoin = off set lock_timeout = '5s' as $$
declare
  done int;
  freed_handlers text[];
  freed_keys uuid[];
  serial_handler text;
begin
  perform webhook_inbox.commit_durably();
  foreach serial_handler in array serial_handlers loop
    perform pg_advisory_xact_lock_shared(webhook_inbox.serial_lock(serial_handler));
  end loop;

  with gone as (
    delete from webhook_inbox.jobs j
    using jsonb_to_recordset(endings) as e ("eventId" bigint, handler text, claim uuid, outcome text, ms int)
    where e.outcome = 'done' and j.event_id = e."eventId" and j.claim = e.claim
    returning j.event_id, j.handler, j.type, j.attempts, j.serial_key, e.ms
  ), recorded as (
    insert into webhook_inbox.done_jobs (event_id, handler, type, attempts, duration_ms)
    select event_id, handler, type, attempts + 1, ms from gone
  )
  select count(*), array_agg(handler) filter (where serial_key is not null), array_agg(serial_key) filter (where serial_key is not null)
  into done, freed_handlers, freed_keys from gone;

  if done < jsonb_array_length(endings) then
    select freed_handlers || array_agg(ending ->> 'handler'), freed_keys || array_agg(webhook_inbox.settle_job(ending))
    into freed_handlers, freed_keys
    from jsonb_array_elements(endings) ending where ending ->> 'outcome' <> 'done';
  end if;

  foreach serial_handler in array serial_handlers loop
    perform webhook_inbox.advance_keys(serial_handler, array(
      select key from unnest(freed_handlers, freed_keys) as f (handler, key) where handler = serial_handler and key is not null));
  end loop;
  return done;
end $$;
