-- Makes a group's event, where `outcome` is 'complete', 'changed' or 'incomplete'. The caller must store the returned id,
-- and add one to the column `announcements`. `depth` is for a join: it counts the emits that led here without a delay.
create function webhook_inbox.make_group_event(outcome text, g webhook_inbox.groups, depth int default null)
returns bigint language plpgsql as $$
declare
  key text := g.key::text || case when g.complete_event_id is null then '' else ':' || g.announcements::text end;
  missing text;
  payload text;
  name text := g.kind || '.' || outcome;
  new_id bigint;
begin
  if g.received < g.total then
    -- Stored text is already the inside of a JSON string.
    select string_agg(coalesce('"' || g.part_names[index + 1] || '"', index::text), ',' order by index) into missing
    from unnest(webhook_inbox.missing_indexes(g, 10000)) index;
  end if;
  payload := format('{"source":"%s","kind":"%s","groupId":"%s","total":%s,"received":%s%s}', g.source, g.kind, g.group_id,
    g.total, g.received, case when g.received < g.total then format(',"missing":[%s]', missing) end);
  if g.source <> 'app' then return webhook_inbox.make_system_event('group.' || outcome, key, payload); end if;

  -- An emit's dedupe key has ":" after the name. So with "#" there, no emit can have this event's key.
  new_id := webhook_inbox.store_own_event('app:' || name, name || '#' || key, payload, g.last_part_id, depth,
    (select trace from webhook_inbox.events where id = g.last_part_id));
  perform webhook_inbox.make_jobs(array[new_id], array['app:' || name]);
  return new_id;
end $$;
