-- Stores the refs of held deliveries, and the places in groups that they would take. `ids` has one item for each
-- delivery, which is null if the delivery was not held.
create function webhook_inbox.index_held(deliveries jsonb, ids bigint[]) returns void language plpgsql as $$
begin
  perform webhook_inbox.add_refs(deliveries, ids);
  insert into webhook_inbox.held_parts as stored (group_key, index, held_id, kind, group_id, total)
  select distinct on (1, 2, 3) webhook_inbox.group_key(d.source, p.kind, p.id), p.index, d.id, p.kind, p.id, p.total
  from rows from (unnest(ids), jsonb_to_recordset(deliveries) as (source text, parts jsonb)) as d (id, source, parts),
    jsonb_to_recordset(d.parts) as p (kind text, id text, index bigint, total bigint)
  where d.id is not null
  on conflict (group_key, index, held_id) do update set kind = excluded.kind, group_id = excluded.group_id, total = excluded.total
  where stored.kind is null;
end $$;
