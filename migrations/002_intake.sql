-- The busy paths are functions: each takes one round trip, and its plans are cached without named statements, which
-- PgBouncer would break. The planner settings pin those plans to indexes, since the statistics of a queue are always
-- out of date.

-- A server or role may default to synchronous_commit = off, which acknowledges commits that a crash then loses.
create function webhook_inbox.commit_durably() returns text language sql
return case when current_setting('synchronous_commit') = 'off' then set_config('synchronous_commit', 'on', true) end;

-- Stores one of the inbox's own events, with its jobs.
create function webhook_inbox.announce(name text, key text, payload text) returns bigint language plpgsql as $$
declare
  new_id bigint := webhook_inbox.new_id();
  new_type text := 'inbox:' || name;
  new_key text := name || ':' || key;
  bytes bytea := convert_to(payload, 'UTF8');
begin
  insert into webhook_inbox.events (id, key_hash, size, source, type, dedupe_key, body_hash, body)
  values (new_id, webhook_inbox.hash_key('inbox:' || new_key), length(bytes), 'inbox', new_type, new_key, sha256(bytes), bytes);

  insert into webhook_inbox.jobs (event_id, handler, type)
  select distinct new_id, handler, new_type from webhook_inbox.subscriptions where new_type ~ pattern;
  return new_id;
end $$;

create function webhook_inbox.group_key(source text, kind text, group_id text) returns uuid language sql stable
return webhook_inbox.hash_key(source || ':' || length(kind)::text || ':' || kind || group_id);

create function webhook_inbox.announce_group(name text, g webhook_inbox.groups) returns bigint language sql
return webhook_inbox.announce(name, g.key::text, format(
  '{"source":"%s","kind":"%s","groupId":"%s","total":%s,"received":%s}', g.source, g.kind, g.group_id, g.total, g.received));

-- Returns whether a group became complete.
create function webhook_inbox.add_parts(parts jsonb) returns boolean language plpgsql as $$
declare
  touched uuid[];
begin
  -- Locks each group, in key order. Counting without the lock, two replicas with the last two parts both come one short.
  with locked as (
    insert into webhook_inbox.groups as g (key, source, kind, group_id, total)
    select webhook_inbox.group_key(source, kind, id), source, kind, id, max(total)
    from jsonb_to_recordset(parts) as p (source text, kind text, id text, total bigint)
    group by source, kind, id order by 1
    on conflict (key) do update set total = excluded.total where g.total < excluded.total
  )
  select array_agg(distinct webhook_inbox.group_key(source, kind, id)) into touched
  from jsonb_to_recordset(parts) as p (source text, kind text, id text);

  with added as (
    insert into webhook_inbox.group_parts (group_key, index, event_id)
    select webhook_inbox.group_key(source, kind, id), index, "eventId"
    from jsonb_to_recordset(parts) as p (source text, kind text, id text, index bigint, "eventId" bigint)
    order by "eventId"
    on conflict do nothing returning group_key
  )
  update webhook_inbox.groups g set received = g.received + a.count, last_part_at = now()
  from (select group_key, count(*) from added group by group_key) a where g.key = a.group_key;

  update webhook_inbox.groups g set complete_event_id = webhook_inbox.announce_group('group.complete', g)
  where key = any (touched) and received >= total and complete_event_id is null;
  return found;
end $$;

-- For the deliveries of a batch that made no event: holds those that are invalid or differ from the event that has
-- their key. A statement of its own, because the one that lost a race cannot see the winner's row.
create function webhook_inbox.hold(deliveries jsonb, bodies bytea, ids bigint[], stored bigint[], out outcomes json, out announced boolean)
language plpgsql as $$
begin
  with rest as materialized (
    select d.*, ids[d.n] as id, e.id as original_id, e.body_hash as original_hash, e.erased_by,
      sha256(substring(bodies from d.start for d.size)) as body_hash
    from jsonb_to_recordset(deliveries) as d (n int, source text, key text, start int, size int, issues text, headers text)
    left join lateral (
      select * from webhook_inbox.events where key_hash = webhook_inbox.hash_key(d.source || ':' || d.key) limit 1
    ) e on true
    where ids[d.n] <> all (stored)
  ), kept as (
    insert into webhook_inbox.held (id, source, reason, original_id, size, issues, headers, body_hash, body)
    select id, source, case when key is null then 'invalid' else 'conflict' end, original_id, size, issues::json,
      headers::json, body_hash, substring(bodies from start for size)
    from (select * from rest order by source, body_hash) sorted
    -- A reworded copy of what an operator erased must not bring it back.
    where body_hash is distinct from original_hash and erased_by is distinct from 'operator'
    on conflict (source, body_hash) do nothing
    returning id, source, reason
  ), told as materialized (
    select id, webhook_inbox.announce('delivery.held', id::text,
      format('{"source":"%s","heldId":"%s","reason":"%s"}', source, id, reason))
    from kept
  )
  select json_agg(json_build_object('n', n, 'eventId', original_id::text, 'heldId', told.id::text)), count(told.announce) > 0
  into outcomes, announced
  from rest left join told using (id);
end $$;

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
