-- Cancels the jobs of a group's timeout event, unless that event is in `spared`, because the group is no longer incomplete.
-- Returns null, the new value for `incomplete_event_id`, so that the group can time out again.
create function webhook_inbox.withdraw_timeout(g webhook_inbox.groups, spared bigint[] default '{}') returns bigint language plpgsql as $$
begin
  if g.incomplete_event_id is not null then
    insert into webhook_inbox.earlier_announcements values (g.key, g.incomplete_event_id) on conflict do nothing;
    if g.incomplete_event_id <> all (spared) then perform webhook_inbox.cancel_timeout_jobs(g.incomplete_event_id); end if;
  end if;
  return null;
end $$;
