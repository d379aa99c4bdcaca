-- Moves the jobs and history of `other` to `kept`, for a handler that ran under its new name before it got `formerly`.
-- Where both have a job for an event, a finished one stays, or else that of `other`, which may have been tried.
--
-- It stops intake on every replica. Call it outside a transaction, so that a caller that freezes cannot keep the lock.
create function webhook_inbox.merge_handler(kept text, other text) returns void language plpgsql set jit = off as $$
begin
  -- The lock under which handlers are registered.
  perform pg_advisory_xact_lock(hashtextextended('webhook_inbox.register', 0));
  if exists (select from webhook_inbox.subscriptions where handler = other and running_until > now())
    or (select count(*) from webhook_inbox.handlers where name in (kept, other)) < 2 then return; end if;
  -- A delivery that saw the subscription of `other` would make a job under a name that is gone.
  -- Intake queues behind this lock while it is awaited. So the merge soon gives way, and the caller tries again.
  set local lock_timeout = '200ms';
  lock table webhook_inbox.subscriptions in access exclusive mode;
  perform pg_advisory_xact_lock(webhook_inbox.serial_lock(name)) from (select unnest(array[kept, other]) as name order by 1) h;

  -- `merged` gets each unbroken stretch of events whose idempotency keys were made from the name `other`.
  update webhook_inbox.handlers k set
    paused_until = greatest(k.paused_until, o.paused_until),
    ticked_until = greatest(k.ticked_until, o.ticked_until),
    other_names = k.other_names || o.other_names || o.name::text,
    -- The first stretch that has an event counts. So the stretches of an earlier merge go last.
    merged = o.merged || coalesce((
      select jsonb_agg(jsonb_build_object('name', other, 'fromId', from_id::text, 'toId', to_id::text)) from (
        select min(event_id) as from_id, max(event_id) as to_id from (
          select *, count(*) filter (where not is_others) over (order by event_id) as stretch from (
            select event_id, bool_or(handler = other and ran) or not bool_or(ran) and bool_or(handler = other) as is_others
            from (select event_id, handler, false as ran from webhook_inbox.jobs where handler in (kept, other) union all
                  select event_id, handler, ended_as is null from webhook_inbox.done_jobs where handler in (kept, other)) had
            group by event_id) owned
        ) numbered where is_others group by stretch) stretches), '[]') || k.merged
  from webhook_inbox.handlers o where k.name = kept and o.name = other;

  -- A job that was cancelled under one name must not hide that it ran under the other.
  delete from webhook_inbox.done_jobs d where handler = kept and ended_as is not null
    and ((select true from webhook_inbox.done_jobs where handler = other and type = d.type and event_id = d.event_id and ended_as is null)
      or (select true from webhook_inbox.jobs_of(d.event_id) where handler || '' = other));
  delete from webhook_inbox.done_jobs d where handler = other
    and (select true from webhook_inbox.done_jobs where handler = kept and type = d.type and event_id = d.event_id);
  update webhook_inbox.done_jobs set handler = kept where handler = other;
  delete from webhook_inbox.jobs j where handler in (kept, other) and (
    (select true from webhook_inbox.done_jobs where handler = kept and type = j.type and event_id = j.event_id)
    or (handler = kept and (select true from webhook_inbox.jobs_of(j.event_id) where handler || '' = other)));
  -- Two queues become one, so their serial keys are given out again.
  update webhook_inbox.jobs set
    handler = kept, requeued_at = clock_timestamp(), claim = null, serial_key = null, state = case when state = 'dead' then state else 'ready' end,
    due_at = case when state = 'dead' or serial_key is null then due_at else webhook_inbox.first_due_at(event_id, not_before) end
  where handler = other or (handler = kept and state <> 'running');

  update webhook_inbox.attempts set handler = kept where handler = other;
  update webhook_inbox.audit set handler = kept where handler = other;
  -- The subscriptions move too. Otherwise an event that arrives before the caller has subscribed would get no job.
  update webhook_inbox.subscriptions s set handler = kept
  where handler = other and not exists (select from webhook_inbox.subscriptions where handler = kept and process = s.process);
  delete from webhook_inbox.subscriptions where handler = other;
  delete from webhook_inbox.handlers where name = other;
end $$;
