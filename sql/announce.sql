create function webhook_inbox.announce(name text, key text, payload text) returns bigint language sql
return webhook_inbox.make_system_event(name, key, payload);
