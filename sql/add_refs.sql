-- Stores the deliveries' refs. `ids` has one item for each delivery, which is null if the delivery was not stored.
create function webhook_inbox.add_refs(deliveries jsonb, ids bigint[]) returns void language plpgsql as $$
begin
  insert into webhook_inbox.refs (id, document, folded, sent)
  select id, (ref -> 0)::int, ref ->> 1, ref ->> 2
  from rows from (unnest(ids), jsonb_to_recordset(deliveries) as (refs jsonb)) as d (id, refs), jsonb_array_elements(refs) ref
  where id is not null;
end $$;
