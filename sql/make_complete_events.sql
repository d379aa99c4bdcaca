-- Makes `inbox:group.complete` for each of these locked groups that is complete for the first time. Makes
-- `inbox:group.changed` for each that was complete before and is in `changed`. Returns whether it made any event.
create function webhook_inbox.make_complete_events(touched uuid[], changed uuid[]) returns boolean language plpgsql as $$
declare
  g webhook_inbox.groups;
  made_system_events boolean := false;
begin
  for g in select * from webhook_inbox.groups where key = any (touched) and received >= total order by key loop
    if g.complete_event_id is null then
      g.complete_event_id := webhook_inbox.make_group_event('group.complete', g);
    elsif g.key = any (changed) then
      insert into webhook_inbox.earlier_announcements select g.key, g.changed_event_id where g.changed_event_id is not null;
      g.changed_event_id := webhook_inbox.make_group_event('group.changed', g);
    else
      continue;
    end if;
    update webhook_inbox.groups set complete_event_id = g.complete_event_id, changed_event_id = g.changed_event_id,
      incomplete_event_id = case when g.incomplete_event_id is not null then webhook_inbox.withdraw_timeout(g) end,
      announcements = announcements + 1
    where key = g.key;
    made_system_events := true;
  end loop;
  return made_system_events;
end $$;
