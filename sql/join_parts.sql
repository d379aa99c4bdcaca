-- Puts emitted events into the joins that they name, also if an emit was a duplicate. It takes accept's `deliveries`,
-- after they are stored. Returns whether that made an event.
create function webhook_inbox.join_parts(deliveries jsonb) returns boolean language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
  parts jsonb;
  mismatch text;
  depths jsonb;
  spared bigint[];
begin
  -- Of two events for one part, the event whose origin arrived later wins. So the retry of an old job replaces no newer part.
  select jsonb_agg(d."join" || jsonb_build_object('source', 'app', 'depth', coalesce(d.depth, 0) + 1, 'eventId', e.id,
    'key', webhook_inbox.group_key('app', d."join" ->> 'kind', d."join" ->> 'id'), 'rank', webhook_inbox.origin_of(e.id) / 1000000))
  into parts from jsonb_to_recordset(deliveries) as d (key text, depth int, "join" jsonb),
    lateral (select id from webhook_inbox.events where key_hash = webhook_inbox.hash_key('app:' || d.key) limit 1) e
  where d."join" is not null;

  -- This also locks each group that exists, in key order.
  insert into webhook_inbox.groups (key, source, kind, group_id, total, part_names)
  select distinct on (key) key, 'app', kind, id, total, names
  from rows from (jsonb_to_recordset(parts) as (key uuid, kind text, id text, total bigint, names text[])) with ordinality
  order by key, ordinality
  on conflict (key) do update set total = excluded.total where false;

  select format('A part of a "%s" group has of: %s, but the first part of that group had of: %s.', p.kind,
    coalesce(to_json(p.names)::text, p.total::text), coalesce(to_json(g.part_names)::text, g.total::text))
  into mismatch from jsonb_to_recordset(parts) as p (key uuid, kind text, total bigint, names text[]),
    lateral (select total, part_names from webhook_inbox.groups where key = p.key limit 1) g
  where p.total <> g.total or p.names is distinct from g.part_names limit 1;
  if mismatch is not null then
    raise '% Give every part the same list in the same order, or the same count.', mismatch using errcode = 'WI002';
  end if;

  -- An event that has joined before, as in a replay, changes nothing.
  select jsonb_agg(part) into parts from jsonb_array_elements(parts) part
  where (select true from webhook_inbox.group_members
         where event_id = (part -> 'eventId')::bigint and group_key::text = part ->> 'key' and index = (part -> 'index')::bigint
         limit 1) is null;
  if parts is null then return false; end if;

  with by_group as materialized (
    select key, max(depth) as depth, max("timeoutMs") * interval '1 ms' as timeout, max("eventId") as last_id
    from jsonb_to_recordset(parts) as p (key uuid, depth int, "timeoutMs" float8, "eventId" bigint) group by key
  ), noted as (
    update webhook_inbox.groups g set timeout = coalesce(given.timeout, g.timeout), last_part_id = given.last_id
    from by_group given where g.key = given.key and g.key = any (array(select key from by_group))
  )
  select jsonb_object_agg(key, depth), array(select distinct unnest(p.spared) from jsonb_to_recordset(parts) as p (spared bigint[]))
  into depths, spared from by_group;
  return webhook_inbox.add_parts(parts, depths, spared);
end $$;
