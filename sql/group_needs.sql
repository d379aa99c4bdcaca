-- Whether a handler may yet read this event through `parts()`: its group has not timed out, or has jobs of its own.
create function webhook_inbox.group_needs(member_id bigint) returns boolean language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
begin
  return exists (
    select from webhook_inbox.groups g
    where key = any (array(select group_key from webhook_inbox.group_members where event_id = member_id))
      and (received < total and incomplete_event_id is null and erased_at is null or (
        select true from webhook_inbox.group_announcements a, webhook_inbox.jobs_of(a.event_id) where group_key = g.key limit 1)));
end $$;
