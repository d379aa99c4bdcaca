-- Those of these events that a handler may still read through `parts()`. That is so while the event's group is waiting
-- for parts, or while an event of the group has a job. Each group is looked at once, because it may have many events.
create function webhook_inbox.needed_members(ids bigint[]) returns bigint[] language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
begin
  return array(
    select unnest(member_ids) from (
      select group_key, array_agg(event_id) as member_ids from webhook_inbox.group_members where event_id = any (ids) group by group_key) m
    where (select received < total and incomplete_event_id is null and erased_at is null from webhook_inbox.groups where key = m.group_key)
      or (select true from webhook_inbox.group_announcements a, webhook_inbox.jobs_of(a.event_id) where a.group_key = m.group_key limit 1));
end $$;
