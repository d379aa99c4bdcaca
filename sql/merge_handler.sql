-- Moves the jobs and history of `other` to `kept`, for a handler that ran under its new name before it got `formerly`.
-- Where both have a job for an event, a finished one stays, or else that of `other`, which may have been tried.
create function webhook_inbox.merge_handler(kept text, other text) returns void language plpgsql as $$
begin
  perform pg_advisory_xact_lock(webhook_inbox.serial_lock(name)) from (select unnest(array[kept, other]) as name order by 1) h;

  update webhook_inbox.handlers k set
    paused_until = greatest(k.paused_until, o.paused_until),
    other_names = k.other_names || o.other_names || o.name::text,
    merged = k.merged || o.merged || coalesce((
      select jsonb_build_array(jsonb_build_object('name', other, 'fromId', min(event_id)::text, 'toId', max(event_id)::text))
      from (select event_id from webhook_inbox.jobs where handler = other
            union all select event_id from webhook_inbox.done_jobs where handler = other) had
      having count(*) > 0), '[]')
  from webhook_inbox.handlers o where k.name = kept and o.name = other;

  -- A job that was cancelled under one name must not hide that it ran under the other.
  delete from webhook_inbox.done_jobs d where handler = kept and ended_as is not null
    and (select true from webhook_inbox.done_jobs where handler = other and type = d.type and event_id = d.event_id and ended_as is null);
  delete from webhook_inbox.done_jobs d where handler = other
    and (select true from webhook_inbox.done_jobs where handler = kept and type = d.type and event_id = d.event_id);
  update webhook_inbox.done_jobs set handler = kept where handler = other;
  delete from webhook_inbox.jobs j where handler in (kept, other) and (
    (select true from webhook_inbox.done_jobs where handler = kept and type = j.type and event_id = j.event_id)
    or (handler = kept and (select true from webhook_inbox.jobs where event_id = j.event_id and handler || '' = other)));
  -- Two queues become one, so their serial keys are given out again.
  update webhook_inbox.jobs set
    handler = kept, claim = null, serial_key = null, state = case when state = 'dead' then state else 'ready' end
  where handler = other or (handler = kept and state <> 'running');

  update webhook_inbox.attempts set handler = kept where handler = other;
  update webhook_inbox.audit set handler = kept where handler = other;
  delete from webhook_inbox.subscriptions where handler = other;
  delete from webhook_inbox.handlers where name = other;
end $$;
