-- Makes a system event for a group. The caller must store the returned id, and add one to the column `announcements`.
create function webhook_inbox.make_group_event(name text, g webhook_inbox.groups) returns bigint language plpgsql as $$
begin
  return webhook_inbox.make_system_event(
    name,
    g.key::text || case when g.complete_event_id is null then '' else ':' || g.announcements::text end,
    format('{"source":"%s","kind":"%s","groupId":"%s","total":%s,"received":%s%s}', g.source, g.kind, g.group_id, g.total, g.received,
      case when g.received < g.total then ',"missing":' || to_json(webhook_inbox.missing_indexes(g, 10000))::text end));
end $$;
