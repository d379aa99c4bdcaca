create function webhook_inbox.announce_group(name text, g webhook_inbox.groups) returns bigint language sql
return webhook_inbox.announce(name, g.key::text, format(
  '{"source":"%s","kind":"%s","groupId":"%s","total":%s,"received":%s}', g.source, g.kind, g.group_id, g.total, g.received));
