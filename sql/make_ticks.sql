-- Makes the event `inbox:tick`, with one job, for each of these cron handlers whose `scheduledAt` has no tick yet.
-- Returns the handlers that must ask again later, because they are paused or busy with the previous tick.
create function webhook_inbox.make_ticks(ticks jsonb) returns text[] language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off
set jit = off set lock_timeout = '5s' as $$
declare
  tick record;
  h webhook_inbox.handlers;
  later text[] := '{}';
  new_id bigint;
begin
  perform webhook_inbox.commit_durably();
  for tick in select * from jsonb_to_recordset(ticks) as given (handler text, "scheduledAt" text) loop
    -- Another replica may be making the same tick. Waiting for it could deadlock, since each locks many handlers.
    select * into h from webhook_inbox.handlers where name = tick.handler for no key update skip locked;
    continue when h.ticked_until >= tick."scheduledAt"::timestamptz;

    -- The previous tick blocks this one while it runs or has not started. A job in the state `front` may be due later
    -- because of its partition's rate limit, and has not started either.
    if not found or h.paused_until > now() or (
      select true from unnest('{running,ready,front,behind,suspect}'::webhook_inbox.job_state[]) as wanted (state), lateral (
        select from webhook_inbox.jobs
        where handler = tick.handler and state = wanted.state and type = 'inbox:tick'
          and due_at <= case when wanted.state in ('running', 'front') then 'infinity' else clock_timestamp() end
          and (wanted.state = 'running' or attempts = 0 and deferred_since is null)
        order by due_at limit 1) previous
      limit 1)
      -- A cancelled attempt has no job, but its handler may still be running.
      or (select true from webhook_inbox.attempts where handler = tick.handler and leased_until > now() limit 1) then
      later := later || tick.handler;
      continue;
    end if;

    update webhook_inbox.handlers set ticked_until = tick."scheduledAt"::timestamptz where name = tick.handler;
    new_id := webhook_inbox.store_own_event('inbox:tick', format('tick:%s:%s', tick."scheduledAt",
      left(right(to_json(tick.handler)::text, -1), -1)),
      format('{"scheduledAt":"%s"}', tick."scheduledAt"));
    insert into webhook_inbox.jobs (event_id, handler, type, due_at) values (new_id, tick.handler, 'inbox:tick', webhook_inbox.time_of(new_id));
  end loop;
  return later;
end $$;
