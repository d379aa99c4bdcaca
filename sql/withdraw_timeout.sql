-- Cancels the jobs of a group's timeout event, `inbox:group.incomplete`, because the group is no longer incomplete.
-- Returns null, the new value for `incomplete_event_id`, so that the group can time out again.
create function webhook_inbox.withdraw_timeout(g webhook_inbox.groups) returns bigint language plpgsql as $$
begin
  if g.incomplete_event_id is not null then
    insert into webhook_inbox.earlier_announcements values (g.key, g.incomplete_event_id) on conflict do nothing;
    perform webhook_inbox.cancel_timeout_jobs(g.incomplete_event_id);
  end if;
  return null;
end $$;
