-- For the deliveries of a batch that made no event: holds those that are invalid or differ from the event that has
-- their key. A statement of its own, because the one that lost a race cannot see the winner's row.
create function webhook_inbox.hold(deliveries jsonb, bodies bytea, ids bigint[], stored bigint[], out outcomes json, out announced boolean)
language plpgsql as $$
begin
  with rest as materialized (
    select d.*, ids[d.n] as id, e.id as original_id, e.body_hash as original_hash, e.erased_by,
      sha256(substring(bodies from d.start for d.size)) as body_hash
    from jsonb_to_recordset(deliveries) as d (n int, source text, key text, start int, size int, issues text, headers text,
      "parentId" bigint)
    left join lateral (
      select * from webhook_inbox.events where key_hash = webhook_inbox.hash_key(d.source || ':' || d.key) limit 1
    ) e on true
    where stored[d.n] is null
  ), kept as (
    insert into webhook_inbox.held (id, source, reason, original_id, size, issues, headers, body_hash, body, parent_id)
    select id, source, case when key is null then 'invalid' else 'conflict' end, original_id, size, issues::json,
      headers::json, body_hash, substring(bodies from start for size), "parentId"
    from (select * from rest order by source, body_hash) sorted
    -- A reworded copy of what an operator erased must not bring it back.
    where body_hash is distinct from original_hash and erased_by is distinct from 'operator'
    on conflict (source, body_hash) do nothing
    returning id, source, reason
  ), told as materialized (
    select id, webhook_inbox.announce('delivery.held', id::text,
      format('{"source":"%s","heldId":"%s","reason":"%s"}', source, id, reason)) as announce
    from kept
  )
  select json_agg(json_build_object('n', n, 'eventId', original_id::text, 'heldId', told.id::text)), count(told.announce) > 0
  into outcomes, announced
  from rest left join told using (id);
end $$;
