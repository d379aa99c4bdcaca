-- Stores a system event, `inbox:<name>`, with its jobs. Returns its id, or null if it would continue a loop.
-- `parent` is the event whose job caused it, if there is one.
create function webhook_inbox.make_system_event(name text, key text, payload text, parent bigint default null)
returns bigint language plpgsql as $$
declare
  new_id bigint := (webhook_inbox.new_ids(1))[1];
  new_type text := 'inbox:' || name;
  new_key text := name || ':' || key;
  bytes bytea := convert_to(payload, 'UTF8');
begin
  if parent is not null and webhook_inbox.is_system_loop(new_type, parent) then return null; end if;
  insert into webhook_inbox.events (id, key_hash, size, source, type, dedupe_key, body_hash, body, parent_id)
  values (new_id, webhook_inbox.hash_key('inbox:' || new_key), length(bytes), 'inbox', new_type, new_key, sha256(bytes), bytes, parent);

  perform webhook_inbox.make_jobs(array[new_id], array[new_type], '{}', '[]', 0);
  return new_id;
end $$;
