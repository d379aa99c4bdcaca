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
