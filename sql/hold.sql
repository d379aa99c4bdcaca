-- Looks at the deliveries of a batch that made no event. It holds each delivery that is invalid, or that differs from
-- the event with its dedupe key. This is a separate statement, because an insert that loses a race cannot see the
-- winner's row.
--
-- Two deliveries with the same body can still differ: in the headers that give their id or, if they were emitted, in
-- their dedupe key. So a held row's `body_hash` is the hash of the body, followed by the hash of those headers or that
-- key. A stored row has plain hashes or keyed hashes, so a delivery is compared in both forms.
create function webhook_inbox.hold(deliveries jsonb, bodies bytea, ids bigint[], stored bigint[], out outcomes json, out made_system_events boolean)
language plpgsql as $$
declare
  held_ids bigint[];
begin
  with rest as materialized (
    select d.*, ids[d.n] as id, e.id as original_id, e.body_hash as original_hash, e.erased_by, e.parent_id as original_parent,
      e.content_hash = webhook_inbox.hash_as(e.encrypted_with, d."contentHash", d."keyedContentHash") as same_content,
      coalesce(decode(d."bodyHash", 'hex'), sha256(substring(bodies from d.start for d.size))) as plain_hash,
      decode(d."keyedBodyHash", 'hex') as keyed_hash
    from jsonb_to_recordset(deliveries) as d (n int, source text, key text, start int, size int, length int, issues text,
      headers text, "parentId" bigint, "contentHash" text, "caughtUp" boolean, "indexLater" boolean, "encryptedWith" text,
      "bodyHash" text, "headersHash" text, "keyedBodyHash" text, "keyedHeadersHash" text, "keyedContentHash" text)
    left join lateral (
      select * from webhook_inbox.events where key_hash = webhook_inbox.hash_key(d.source || ':' || d.key) limit 1
    ) e on true
    where stored[d.n] is null
  ), differing as (
    select *, case when "encryptedWith" is null then plain_held_hash else keyed_held_hash end as held_hash
    from rest, lateral (select case when source = 'app' then sha256(convert_to(key, 'UTF8')) end as key_hash) emitted, lateral (
      select keyed_hash || coalesce(key_hash, decode("keyedHeadersHash", 'hex'), '') as keyed_held_hash,
        plain_hash || coalesce(key_hash, decode("headersHash", 'hex'), sha256(convert_to(nullif(headers, '{}'), 'UTF8')), '')
          as plain_held_hash) hashes
    where not coalesce("caughtUp", same_content, original_hash in (plain_hash, keyed_hash), false)
      -- A changed copy of an erased event is not held, since that would bring the erased text back. An emit from
      -- another parent is not a copy.
      and (erased_by is distinct from 'operator' or "parentId" <> coalesce(original_parent, 0))
      and (select true from webhook_inbox.held h
           where h.source = rest.source and h.body_hash = any (array[plain_held_hash, keyed_held_hash, plain_hash, keyed_hash])
             and (h.body_hash in (plain_held_hash, keyed_held_hash)
               -- 0.1.0 held rows without a hash of their headers. Such a row matches the same headers, or any headers
               -- once it is erased.
               or h.body_hash || sha256(convert_to(h.headers::text, 'UTF8')) = plain_held_hash
               or h.body is null and h.released_as is null) limit 1) is null
      -- A retry of a conflict differs in its bytes, but is the same conflict.
      and (select true from webhook_inbox.held h where h.original_id = rest.original_id
           and h.content_hash = webhook_inbox.hash_as(h.encrypted_with, "contentHash", "keyedContentHash") limit 1) is null
    order by source, held_hash
  ), kept as (
    insert into webhook_inbox.held (id, source, reason, original_id, size, issues, headers, body_hash, body, parent_id, indexed,
      content_hash, encrypted_with)
    select id, source, case when key is null then 'invalid' else 'conflict' end, original_id, size, issues::json,
      headers::json, held_hash, substring(bodies from start for coalesce(length, size)), "parentId", "indexLater" is null,
      webhook_inbox.hash_as("encryptedWith", "contentHash", "keyedContentHash"), "encryptedWith"
    from differing
    on conflict (source, body_hash) do nothing
    returning id, source, reason, parent_id
  ), told as materialized (
    select id, webhook_inbox.make_system_event('delivery.held', id::text,
      format('{"source":"%s","heldId":"%s","reason":"%s"}', source, id, reason), parent_id) as system_event_id
    from kept
  )
  select json_agg(json_build_object('n', n, 'eventId', original_id::text, 'heldId', told.id::text)), count(told.system_event_id) > 0,
    array_agg(told.id) filter (where told.id is not null)
  into outcomes, made_system_events, held_ids
  from rest left join told using (id);

  if held_ids is not null then
    perform webhook_inbox.index_held(deliveries, array(select case when id = any (held_ids) then id end from unnest(ids) id));
  end if;
end $$;
