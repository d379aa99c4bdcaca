-- Whether a handler may still read this event through `parts()`. That is so while the event's group is waiting for
-- parts, or while a system event of the group has a job.
create function webhook_inbox.group_needs(member_id bigint) returns boolean language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
begin
  return exists (
    select from webhook_inbox.groups g
    where key = any (array(select group_key from webhook_inbox.group_members where event_id = member_id))
      and (received < total and incomplete_event_id is null and erased_at is null or (
        select true from webhook_inbox.group_announcements a, webhook_inbox.jobs_of(a.event_id) where group_key = g.key limit 1)));
end $$;
