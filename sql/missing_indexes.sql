-- The lowest indexes that a group lacks. Senders count from 0 or from 1. Until a part or a held delivery shows which,
-- both 0 and the total are listed as missing.
create function webhook_inbox.missing_indexes(g webhook_inbox.groups, at_most int) returns bigint[] language plpgsql as $$
declare
  has_zero boolean := exists (select from webhook_inbox.group_parts where group_key = g.key and index = 0);
  has_total boolean := exists (select from webhook_inbox.group_parts where group_key = g.key and index = g.total);
  lowest bigint;
  highest bigint;
begin
  if g.received >= g.total then return '{}'; end if;
  -- A held delivery may be wrong, so it counts only where the parts leave the question open.
  if not has_zero and not has_total and g.complete_event_id is null then
    select bool_and(index = 0) is true, bool_and(index = g.total) is true into has_zero, has_total from webhook_inbox.held_parts
    where group_key = g.key and index in (0, g.total)
      and (select body is not null and dismissed_at is null from webhook_inbox.held where id = held_id);
  end if;
  -- A group that was once whole without a 0 counts from 1.
  lowest := case when has_total or g.complete_event_id is not null then 1 else 0 end;
  highest := case when has_zero and not has_total then g.total - 1 else g.total end;
  if g.source = 'app' then
    -- A join always counts from 0.
    lowest := 0;
    highest := g.total - 1;
  end if;
  -- The total is the sender's, and may be huge.
  return array(
    select generate_series(lowest, least(highest, g.received + at_most))
    except select index from webhook_inbox.group_parts where group_key = g.key
    order by 1 limit at_most);
end $$;
