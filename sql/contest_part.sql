-- Compares an event with the part that has the same index, and keeps the worse event as a runner-up. Returns whether
-- the part changed. The caller has locked the group. A second call with the same event changes nothing.
create function webhook_inbox.contest_part(contender webhook_inbox.group_parts) returns boolean language plpgsql as $$
declare
  holder webhook_inbox.group_parts;
  loser webhook_inbox.group_parts;
  wins boolean;
begin
  select * into holder from webhook_inbox.group_parts where group_key = contender.group_key and index = contender.index;
  if not found then return false; end if;

  if holder.event_id = contender.event_id then
    -- The indexer has now computed this part's rank, which may be lower than a runner-up's rank.
    holder := contender;
    update webhook_inbox.group_parts set rank = holder.rank where group_key = holder.group_key and index = holder.index;
    select group_key, index, event_id, rank into contender from webhook_inbox.group_runners_up
    where group_key = holder.group_key and index = holder.index order by rank desc, event_id desc limit 1;
    if not found then return false; end if;
  end if;

  select (contender.rank, coalesce(c.arrived_at, webhook_inbox.time_of(c.id)), c.id)
       > (holder.rank, coalesce(h.arrived_at, webhook_inbox.time_of(h.id)), h.id)
  into wins from webhook_inbox.events c, webhook_inbox.events h where c.id = contender.event_id and h.id = holder.event_id;
  loser := case when wins then holder else contender end;
  insert into webhook_inbox.group_runners_up values (loser.group_key, loser.index, loser.event_id, loser.rank)
  on conflict (group_key, index, event_id) do update set rank = excluded.rank;
  if not wins then return false; end if;

  delete from webhook_inbox.group_runners_up
  where group_key = holder.group_key and index = holder.index and event_id = contender.event_id;
  update webhook_inbox.group_parts set event_id = contender.event_id, rank = contender.rank
  where group_key = holder.group_key and index = holder.index;
  update webhook_inbox.groups set last_part_at = greatest(last_part_at, webhook_inbox.time_of(contender.event_id)),
    erased_at = case when erased_at is not null and webhook_inbox.has_erased_part(key) then erased_at end
  where key = holder.group_key;
  return true;
end $$;
