-- The events with these ids, in the array's order and with their positions, until their sizes reach `max_bytes`. The
-- first event is always returned. `limit 1` makes the planner look up each event by its key.
create function webhook_inbox.read_events(event_ids bigint[], max_bytes bigint)
returns table (n bigint, id bigint, source text, type text, dedupe_key text, body bytea, encrypted_with text, headers json,
  parent_id bigint, depth smallint, trace text)
language sql stable as $$
  select n, id, source, type, dedupe_key, body, encrypted_with, headers, parent_id, depth, trace from (
    select wanted.n, e.*, sum(e.size) over (rows unbounded preceding) - e.size as bytes_before
    from unnest(event_ids) with ordinality as wanted (id, n),
      lateral (select * from webhook_inbox.events where id = wanted.id limit 1) e
  ) sized where bytes_before < max_bytes
$$;
