-- Commits a batch of verified deliveries. `bodies` is all their bytes end to end. `offers` names handlers that the
-- calling process can start at once: their jobs are born claimed, unless that would jump a pause or a backlog.
create function webhook_inbox.accept(deliveries jsonb, bodies bytea, offers jsonb, lease_seconds int) returns json
language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
set lock_timeout = '5s' as $$
declare
  first_id bigint := webhook_inbox.id_at(now());
  ids bigint[] := array(select first_id + nextval('webhook_inbox.id_counter') from generate_series(1, jsonb_array_length(deliveries)));
  stored bigint[];
  made json;
  parts jsonb;
  others json;
  announced boolean := false;
begin
  perform webhook_inbox.commit_durably();

  with batch as materialized (
    select d.*, ids[d.n] as id, webhook_inbox.hash_key(d.source || ':' || d.key) as key_hash
    from jsonb_to_recordset(deliveries) as d (n int, source text, type text collate "C", key text, start int, size int, parts jsonb)
    where d.key is not null
    -- Sorted so that two replicas inserting the same keys take their locks in the same order.
    order by key_hash, n
  ), inserted as (
    insert into webhook_inbox.events (id, key_hash, size, source, type, dedupe_key, body_hash, body)
    select id, key_hash, size, source, type, key, sha256(substring(bodies from start for size)), substring(bodies from start for size)
    from batch
    on conflict (key_hash) do nothing returning id
  ), fresh as materialized (
    select n, id, source, type, batch.parts from batch where id in (select id from inserted)
  ), open_offers as materialized (
    select o.* from jsonb_to_recordset(offers) as o (handler text collate "C", pattern text, claim uuid, upto int, claiming int)
    where (select paused_until <= now() from webhook_inbox.handlers where name = o.handler)
      -- The first `claiming` due jobs are no backlog: the caller is fetching them now, and runs them first.
      and (select true from webhook_inbox.jobs where handler = o.handler and state = 'ready' and due_at <= now()
           order by due_at offset o.claiming limit 1) is null
  ), routes as materialized (
    select r.type, r.handler, o.claim, o.upto
    from (select distinct t.type, s.handler from (select distinct type from fresh) t join webhook_inbox.subscriptions s on t.type ~ s.pattern) r
    left join open_offers o on o.handler = r.handler and r.type ~ o.pattern
  ), planned as materialized (
    select n, id, type, handler, case when n <= upto then claim end as claim from fresh join routes using (type)
  ), queued as (
    insert into webhook_inbox.jobs (event_id, handler, type, claim, state, due_at)
    select id, handler, type, claim, case when claim is null then 'ready' else 'running' end::webhook_inbox.job_state,
      case when claim is null then now() else now() + make_interval(secs => lease_seconds) end
    from planned order by id
  )
  select
    array(select id from fresh),
    (select json_agg(h) from (
      select handler, coalesce(array_agg(n order by n) filter (where claim is not null), '{}') as claimed, bool_or(claim is null) as waiting
      from planned group by handler) h),
    (select jsonb_agg(part || jsonb_build_object('source', source, 'eventId', id)) from fresh, jsonb_array_elements(fresh.parts) part)
  into stored, made, parts;

  if cardinality(stored) < cardinality(ids) then
    select * into others, announced from webhook_inbox.hold(deliveries, bodies, ids, stored);
  end if;
  if parts is not null then
    announced := webhook_inbox.add_parts(parts) or announced;
  end if;
  return json_build_object('ids', ids::text[], 'jobs', coalesce(made, '[]'), 'others', coalesce(others, '[]'), 'announced', announced);
end $$;
