-- Conditions written as `handler || ''` or `state::text` keep the planner on the primary key, away from jobs_by_state.

-- Whoever frees a serial key takes this lock shared, and whoever queues jobs behind keys takes it exclusively, both
-- before any row lock. Without it a job could be queued behind a holder that is just leaving, and wait for ever.
create function webhook_inbox.serial_lock(handler text) returns bigint language sql immutable
return hashtextextended('webhook_inbox.serial:' || handler, 0);

-- Gives each of these keys that is free to the oldest job behind it.
create function webhook_inbox.advance_keys(of_handler text, keys uuid[]) returns void language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
begin
  update webhook_inbox.jobs set state = 'front'
  where handler = of_handler and event_id = any (array(
    select (select event_id from webhook_inbox.jobs where handler = of_handler and serial_key = key and state = 'behind'
            order by event_id limit 1)
    from unnest(keys) key
    where (select true from webhook_inbox.jobs
           where handler = of_handler and serial_key = key and state not in ('behind', 'dead')) is null));
end $$;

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

-- Claims due jobs in the given states, oldest first, until max_jobs or max_bytes is reached.
create function webhook_inbox.claim_jobs(
  of_handler text, pattern text, states webhook_inbox.job_state[], new_claim uuid, max_jobs int, max_bytes bigint,
  lease_seconds int)
returns table (id bigint, source text, type text, dedupe_key text, body bytea, attempts int, keyed boolean, deferred_since timestamptz)
language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
set lock_timeout = '5s' as $$
#variable_conflict use_column
declare
  wanted webhook_inbox.job_state;
begin
  if (select paused_until > now() from webhook_inbox.handlers where name = of_handler) then return; end if;
  -- A claim that a crash forgot could be given out again while its first holder is still running.
  perform webhook_inbox.commit_durably();

  foreach wanted in array states loop
    return query
    with due as materialized (
      select event_id, due_at, attempts, serial_key, deferred_since from webhook_inbox.jobs
      where handler = of_handler and state = wanted and due_at <= now() and type ~ pattern
      order by due_at, event_id limit max_jobs for update skip locked
    ), fitting as materialized (
      select * from (
        select due.*, e.*, sum(e.size) over (rows unbounded preceding) - e.size as bytes_before
        from due, lateral (select size, source, type, dedupe_key, body from webhook_inbox.events where id = due.event_id limit 1) e
      ) sized where bytes_before < max_bytes
    ), claimed as (
      update webhook_inbox.jobs
      set state = 'running', claim = new_claim, due_at = now() + make_interval(secs => lease_seconds)
      where event_id = any (array(select event_id from fitting)) and handler || '' = of_handler
    )
    select event_id, source::text, type::text, dedupe_key, body, attempts, serial_key is not null, deferred_since from fitting;
    exit when found;
  end loop;
end $$;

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

-- The last statement of a handler's transaction. Raising is what keeps the COMMIT sent with it from running.
create function webhook_inbox.finish_own_job(endings jsonb, serial_handlers text[]) returns void language plpgsql as $$
begin
  if webhook_inbox.finish_jobs(endings, serial_handlers) = 0 then
    raise 'The job was taken over or cancelled, so its writes are rolled back.' using errcode = 'WI001';
  end if;
end $$;

-- A handler's transaction holds a cursor over this function. COMMIT runs a held cursor to its end, so a commit fails
-- unless the inbox has closed the cursor first.
create function webhook_inbox.refuse_commit() returns void language plpgsql as $$
begin
  raise 'A handler must not commit: its writes commit together with its job when it returns.' using errcode = 'WI002';
end $$;
