-- Stores one of the inbox's own events, with its jobs.
create function webhook_inbox.announce(name text, key text, payload text) returns bigint language plpgsql as $$
declare
  new_id bigint := webhook_inbox.new_id();
  new_type text := 'inbox:' || name;
  new_key text := name || ':' || key;
  bytes bytea := convert_to(payload, 'UTF8');
begin
  insert into webhook_inbox.events (id, key_hash, size, source, type, dedupe_key, body_hash, body)
  values (new_id, webhook_inbox.hash_key('inbox:' || new_key), length(bytes), 'inbox', new_type, new_key, sha256(bytes), bytes);

  insert into webhook_inbox.jobs (event_id, handler, type)
  select distinct new_id, handler, new_type from webhook_inbox.subscriptions where new_type ~ pattern;
  return new_id;
end $$;
