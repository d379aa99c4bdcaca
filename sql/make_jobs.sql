-- Makes the jobs of new events. The arrays have one item for each event. `positions` has each event's place in its batch.
-- `offers` names handlers that the calling process can start at once. Their jobs are claimed at insert, unless the
-- handler is paused or has older jobs waiting. For each handler, it returns the positions of the claimed jobs, and
-- whether any of its new jobs were left to wait.
create function webhook_inbox.make_jobs(ids bigint[], types text[], not_befores timestamptz[] default '{}',
  positions int[] default '{}', offers jsonb default '[]', lease_seconds int default 0)
returns json language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off
set jit = off as $$
declare
  moment timestamptz := clock_timestamp();
  distinct_types text[] := types;
  made json;
begin
  if cardinality(types) > 1 then distinct_types := array(select distinct unnest(types)); end if;

  with routes as materialized (
    select r.type, r.handler, o.claim, o.upto
    from (select distinct type, handler from unnest(distinct_types) type join webhook_inbox.subscriptions on type ~ pattern) r
    left join lateral (
      select claim, upto from jsonb_to_recordset(offers)
        as o (handler text collate "C", pattern text, claim uuid, upto int, claiming int, "fromDueAt" timestamptz)
      where o.handler = r.handler and r.type ~ o.pattern
        and (select paused_until <= moment from webhook_inbox.handlers where name = o.handler)
        -- The first `claiming` due jobs do not count as waiting: the caller is fetching them now, and runs them first.
        -- If that fetch has already committed, a new job can run before up to `claiming` older jobs. That is allowed,
        -- because only serial keys promise an exact order. A handler with a serial key is never in `offers`.
        and (select true from webhook_inbox.jobs
             where handler = o.handler and state = 'ready' and due_at between coalesce(o."fromDueAt", '-infinity') and moment
             order by due_at offset o.claiming limit 1) is null
      offset 0) o on true
  ), planned as materialized (
    select n, id, type, not_before, handler, case when n <= upto and not_before is null then claim end as claim
    from unnest(ids, types, not_befores, positions) as fresh (id, type, not_before, n) join routes using (type)
  ), queued as (
    insert into webhook_inbox.jobs (event_id, handler, type, not_before, claim, state, due_at)
    select id, handler, type, not_before, claim, case when claim is null then 'ready' else 'running' end::webhook_inbox.job_state,
      case when claim is null then webhook_inbox.first_due_at(id, not_before) else moment + make_interval(secs => lease_seconds) end
    from planned
  )
  select coalesce(json_agg(h), '[]') into made from (
    select handler, coalesce(array_agg(n) filter (where claim is not null), '{}') as claimed, bool_or(claim is null) as waiting
    from planned group by handler) h;
  return made;
end $$;
