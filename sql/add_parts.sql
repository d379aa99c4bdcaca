-- Puts new events into their groups. Returns whether that made a system event. make_complete_events explains
-- `depths` and `spared`.
create function webhook_inbox.add_parts(parts jsonb, depths jsonb default '{}', spared bigint[] default '{}')
returns boolean language plpgsql as $$
declare
  touched uuid[];
  -- Groups that got a new part, for a new index or in place of another.
  changed uuid[];
  contenders webhook_inbox.group_parts[];
  contender webhook_inbox.group_parts;
begin
  -- Locks each group, in key order. Without the lock, two replicas could add the last two parts at once, and neither
  -- would see the group complete.
  with given as materialized (
    select webhook_inbox.group_key(source, kind, id) as key, source, kind, id, max(total) as total
    from jsonb_to_recordset(parts) as p (source text, kind text, id text, total bigint)
    group by source, kind, id
  ), locked as (
    insert into webhook_inbox.groups as g (key, source, kind, group_id, total)
    select * from given order by key
    on conflict (key) do update set total = excluded.total, last_part_at = now(),
      incomplete_event_id = case when g.received < g.total then g.incomplete_event_id else webhook_inbox.withdraw_timeout(g) end
    where g.total < excluded.total
  )
  select array_agg(key) into touched from given;

  with given as materialized (
    select webhook_inbox.group_key(source, kind, id) as group_key, index, "eventId" as event_id, coalesce(rank, 0) as rank
    from jsonb_to_recordset(parts) as p (source text, kind text, id text, index bigint, "eventId" bigint, rank float8)
  ), added as (
    insert into webhook_inbox.group_parts (group_key, index, event_id, rank) select * from given
    on conflict do nothing returning group_key, index, event_id, rank
  ), counted as (
    update webhook_inbox.groups g set received = g.received + a.count, last_part_at = now()
    from (select group_key, count(*) from added group by group_key) a where g.key = a.group_key
    returning g.key
  )
  select array(select key from counted),
    array(select rest::webhook_inbox.group_parts from (select * from given except select * from added) rest)
  into changed, contenders;

  foreach contender in array contenders loop
    if webhook_inbox.contest_part(contender) then
      changed := changed || contender.group_key;
    end if;
  end loop;
  return webhook_inbox.make_complete_events(touched, changed, depths, spared);
end $$;
