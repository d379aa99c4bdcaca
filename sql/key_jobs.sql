-- A job without a key gets one of its own, and so waits for nobody.
create function webhook_inbox.key_jobs(of_handler text, keys jsonb) returns void language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
set enable_hashjoin = off set enable_mergejoin = off set lock_timeout = '5s' as $$
declare
  queued uuid[];
begin
  perform pg_advisory_xact_lock(webhook_inbox.serial_lock(of_handler));
  with keyed as (
    update webhook_inbox.jobs j set state = 'behind', serial_key = coalesce(webhook_inbox.hash_key(k.key), gen_random_uuid())
    from jsonb_to_recordset(keys) as k ("eventId" bigint, key text)
    where j.event_id = k."eventId" and j.handler = of_handler and j.state::text = 'ready'
    returning j.serial_key
  )
  select array_agg(distinct serial_key) into queued from keyed;
  perform webhook_inbox.advance_keys(of_handler, queued);
end $$;
