-- Makes the event `complete` for each of these locked groups that is complete for the first time. Makes the event
-- `changed` for each that was complete before and is in `changed`. Returns whether it made any event.
--
-- For joins, `depths` has the depth of each group's event, by the group's key. `spared` has the timeout events whose
-- jobs are committing the new parts. Cancelling such a job would roll its part back, again and again.
create function webhook_inbox.make_complete_events(touched uuid[], changed uuid[], depths jsonb default '{}', spared bigint[] default '{}')
returns boolean language plpgsql as $$
declare
  g webhook_inbox.groups;
  made_system_events boolean := false;
begin
  for g in select * from webhook_inbox.groups where key = any (touched) and received >= total order by key loop
    if g.complete_event_id is null then
      g.complete_event_id := webhook_inbox.make_group_event('complete', g, (depths -> g.key::text)::int);
    elsif g.key = any (changed) then
      insert into webhook_inbox.earlier_announcements select g.key, g.changed_event_id where g.changed_event_id is not null;
      g.changed_event_id := webhook_inbox.make_group_event('changed', g, (depths -> g.key::text)::int);
    else
      continue;
    end if;
    update webhook_inbox.groups set complete_event_id = g.complete_event_id, changed_event_id = g.changed_event_id,
      incomplete_event_id = case when g.incomplete_event_id is not null then webhook_inbox.withdraw_timeout(g, spared) end,
      announcements = announcements + 1
    where key = g.key;
    made_system_events := true;
  end loop;
  return made_system_events;
end $$;
