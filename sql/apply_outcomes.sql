-- Writes what worker/outcomes.ts decided for jobs that are not done. An outcome is written only if its claim is still
-- the job's claim. An outcome with no claim is for a job whose `serialKey` threw. It is written only if no other
-- replica has given the job a serial key meanwhile.
create function webhook_inbox.apply_outcomes(outcomes jsonb, serial_handlers text[]) returns void language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off
set jit = off set lock_timeout = '5s' as $$
declare
  o record;
  locked record;
  next_at timestamptz;
begin
  perform webhook_inbox.commit_durably();
  perform webhook_inbox.share_serial_locks(serial_handlers);

  for o in
    select * from jsonb_to_recordset(outcomes) as given (
      "eventId" bigint, handler text, claim uuid, outcome text, state webhook_inbox.job_state, attempts int, crashes int,
      "delayMs" float8, "deferredSince" float8, "batchLimit" int, pause text, alert text, "hadDeadlock" boolean,
      attempt int, ms int, error text, message text, "messageHash" uuid, frames text[], log text, "failingAlert" text)
  loop
    select row_id, (job).serial_key, (job).claimed_at into locked from webhook_inbox.lock_jobs(array[o."eventId"], array[o.handler])
    where coalesce((job).claim = o.claim, o.claim is null and (job).state = 'ready');
    if not found then
      perform webhook_inbox.end_cancelled_attempts(array[o."eventId"], array[o.claim]);
      continue;
    end if;

    next_at := now() + make_interval(secs => o."delayMs" / 1000);
    update webhook_inbox.jobs set
      claim = null, alone = false, run_again = false, state = o.state, attempts = o.attempts, crashes = o.crashes, batch_limit = o."batchLimit",
      due_at = coalesce(next_at, webhook_inbox.first_due_at(event_id, not_before)),
      -- A job that goes back to its old due time needs `requeued_at`, or start_without_key misses the job. The value
      -- is not now(), because an operator's action skips jobs that were requeued after the action's preview.
      requeued_at = coalesce(requeued_at, case when o.state = 'ready' and next_at is null then '-infinity'::timestamptz end),
      deferred_since = coalesce(deferred_since, to_timestamp(o."deferredSince" / 1000)), error = coalesce(o.error, error)
    where ctid = locked.row_id;
    if locked.serial_key is not null then
      perform webhook_inbox.advance_keys(o.handler, array[locked.serial_key]);
    end if;

    if o.outcome = 'deferred' then
      -- A week of deferrals would make very many rows, so each deferral replaces the previous one.
      delete from webhook_inbox.attempts where event_id = o."eventId" and handler = o.handler and outcome = 'deferred';
    end if;
    if o.attempt is not null then
      insert into webhook_inbox.attempts (event_id, handler, attempt, outcome, duration_ms, error, message, message_hash, frames, log, claimed_at)
      values (o."eventId", o.handler, o.attempt, o.outcome, o.ms, o.error, o.message, o."messageHash", o.frames, o.log, locked.claimed_at);
    end if;
    if o.pause is not null then
      update webhook_inbox.handlers
      set paused_until = greatest(paused_until, case o.pause when 'until due' then next_at else 'infinity' end) where name = o.handler;
    end if;
    if o."hadDeadlock" then
      update webhook_inbox.handlers set deadlocked_at = now() where name = o.handler;
    end if;
    if o."failingAlert" is not null then
      perform webhook_inbox.mark_failing(o.handler, o."failingAlert", o."eventId");
    end if;
    if o.alert is not null then
      perform webhook_inbox.make_system_event('job.dead', gen_random_uuid()::text, o.alert, o."eventId");
    end if;
  end loop;
end $$;
