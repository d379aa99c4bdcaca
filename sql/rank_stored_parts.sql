-- Ranks the parts of events that were stored without ranks. 0.1.0 kept the first event for each index, and not the best
-- event. This adds no group and no index. It makes no system event for a change among events older than `upgrade_id`.
create function webhook_inbox.rank_stored_parts(parts jsonb, upgrade_id bigint) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
  contender webhook_inbox.group_parts;
  g webhook_inbox.groups;
  changed uuid[] := '{}';
begin
  for contender in
    select webhook_inbox.group_key(source, kind, id), index, "eventId", coalesce(rank, 0)
    from jsonb_to_recordset(parts) as p (source text, kind text, id text, index bigint, "eventId" bigint, rank float8)
    -- The order in which intake locks groups.
    order by 1, 2, 3 desc
  loop
    select * into g from webhook_inbox.groups where key = contender.group_key for update;
    if webhook_inbox.contest_part(contender)
      and greatest(contender.event_id, g.complete_event_id, g.changed_event_id) >= upgrade_id then
      changed := changed || g.key;
    end if;
    if g.received >= g.total and g.incomplete_event_id is not null then
      update webhook_inbox.groups set incomplete_event_id = webhook_inbox.withdraw_timeout(g) where key = g.key;
    end if;
  end loop;
  perform webhook_inbox.make_complete_events(changed, changed);
end $$;
