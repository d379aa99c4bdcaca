-- Stores an event that the inbox makes itself, without its jobs, and returns its id. Its source is the start of its type.
create function webhook_inbox.store_own_event(new_type text, new_key text, payload text, parent bigint default null,
  new_depth int default null, new_trace text default null)
returns bigint language plpgsql as $$
declare
  new_id bigint := (webhook_inbox.new_ids(1))[1];
  new_source text := split_part(new_type, ':', 1);
  bytes bytea := convert_to(payload, 'UTF8');
begin
  insert into webhook_inbox.events (id, key_hash, size, source, type, dedupe_key, body_hash, body, parent_id, depth, trace)
  values (new_id, webhook_inbox.hash_key(new_source || ':' || new_key), length(bytes), new_source, new_type, new_key, sha256(bytes), bytes,
    parent, new_depth, new_trace);
  return new_id;
end $$;
