-- Records an attempt that did not end in 'done'. Returns the serial key that it freed, if any.
create function webhook_inbox.settle_job(ending jsonb) returns uuid language plpgsql as $$
declare
  job webhook_inbox.jobs;
  result text := ending ->> 'outcome';
  next_at timestamptz := now() + make_interval(secs => coalesce((ending ->> 'delayMs')::float8, 0) / 1000);
  spent int := case when result in ('deferred', 'released') then 0 else 1 end;
begin
  select * into job from webhook_inbox.jobs
  where event_id = (ending ->> 'eventId')::bigint and handler || '' = ending ->> 'handler'
    -- With no claim, its serialKey threw. Another replica's may have worked meanwhile.
    and coalesce(claim = (ending ->> 'claim')::uuid, ending ->> 'claim' is null and state::text = 'ready')
  for update;
  if not found then return null; end if;

  update webhook_inbox.jobs set
    claim = null,
    alone = false,
    attempts = attempts + spent,
    crashes = case result when 'crashed' then crashes + 1 when 'released' then crashes else 0 end,
    state = case
      when result = 'dead' then 'dead'
      when (ending ->> 'suspect')::boolean then 'suspect'
      when serial_key is null then 'ready' else 'front' end::webhook_inbox.job_state,
    -- A job that did nothing wrong keeps its place in the queue.
    due_at = case when result in ('released', 'crashed') then webhook_inbox.time_of(event_id) else next_at end,
    deferred_since = case when result = 'deferred' then coalesce(deferred_since, now()) else deferred_since end,
    error = coalesce(ending ->> 'error', error)
  where event_id = job.event_id and handler || '' = job.handler;
  if result = 'released' then return null; end if;

  if result = 'deferred' then
    -- A week of deferrals would be a great many rows, so each replaces the one before.
    delete from webhook_inbox.attempts where event_id = job.event_id and handler = job.handler and outcome = 'deferred';
  end if;
  insert into webhook_inbox.attempts (event_id, handler, attempt, outcome, duration_ms, error, message, frames)
  values (job.event_id, job.handler, job.attempts + 1, result, (ending ->> 'ms')::int, ending ->> 'error', ending ->> 'message',
    array(select jsonb_array_elements_text(ending -> 'frames')));

  if (ending ->> 'pauseHandler')::boolean then
    update webhook_inbox.handlers set paused_until = next_at where name = job.handler and paused_until < next_at;
  end if;
  if result <> 'dead' then return null; end if;

  if job.type <> 'inbox:job.dead' then
    perform webhook_inbox.announce('job.dead', gen_random_uuid()::text, format(
      '{"handler":%s,"eventId":"%s","eventType":"%s","attempts":%s,"errorName":%s}',
      to_json(job.handler), job.event_id, job.type, job.attempts + 1, ending -> 'errorName'));
  end if;
  return job.serial_key;
end $$;
