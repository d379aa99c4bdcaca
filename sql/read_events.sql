-- The events with these ids, in the list's order and with their places in it, until their sizes reach `max_bytes`.
-- The first is always among them. `limit 1` keeps each a lookup by key, whatever the planner expects of the list.
create function webhook_inbox.read_events(event_ids bigint[], max_bytes bigint)
returns table (n bigint, id bigint, source text, type text, dedupe_key text, body bytea, headers json, parent_id bigint, depth smallint, trace text)
language sql stable as $$
  select n, id, source, type, dedupe_key, body, headers, parent_id, depth, trace from (
    select wanted.n, e.*, sum(e.size) over (rows unbounded preceding) - e.size as bytes_before
    from unnest(event_ids) with ordinality as wanted (id, n),
      lateral (select * from webhook_inbox.events where id = wanted.id limit 1) e
  ) sized where bytes_before < max_bytes
$$;
