-- Takes accept's `deliveries`, in the same transaction, and finds those that repeat an event under another dedupe key.
-- Such a delivery gets the first event's key and the mark `caughtUp`, and so becomes a duplicate of that event.
-- There are two ways to repeat an event:
-- - The delivery has the event's content, and its source dedupes it by 'key-or-content'.
-- - The delivery has the event's catch-up id, and one of the two was made by catch-up.
create function webhook_inbox.match_caught_up(deliveries jsonb) returns jsonb language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off set lock_timeout = '5s' as $$
declare
  later record;
  added uuid[];
begin
  perform webhook_inbox.require_encryption_key(deliveries);
  -- This waits for a transaction that is adding the same id, and the next statement then sees its row.
  with inserted as (
    insert into webhook_inbox.catch_up_ids (hash, caught_up, dedupe_key)
    select webhook_inbox.hash_key(id), "caughtUp" is true, coalesce(key, '')
    from jsonb_to_recordset(deliveries) as d (n int, source text, key text, "catchUpId" text, "caughtUp" boolean,
        "contentHash" text, "keyedContentHash" text, "encryptedWith" text, "dedupeBy" text),
      -- A conflict makes no event, so its content must not stand for the event that has its key.
      lateral (select case when "dedupeBy" = 'key-or-content' and (
          select content_hash <> webhook_inbox.hash_as(encrypted_with, "contentHash", "keyedContentHash")
          from webhook_inbox.events where key_hash = webhook_inbox.hash_key(d.source || ':' || d.key) limit 1) is not true
        then 'content ' || source || ':' end as prefix offset 0) content,
      lateral (values
        -- An invalid delivery has no key. It came all the same, which is noted apart from the id of any event.
        (case when key is null then 'held ' else '' end || source || ':' || "catchUpId"),
        -- A process that has an encryption key only for reading adds both forms, since it runs beside both kinds of process.
        (prefix || case when "encryptedWith" is null then "contentHash" end), (prefix || "keyedContentHash")) ids (id)
    where id is not null order by 1, n on conflict do nothing returning hash
  )
  select array(table inserted) into added;

  -- Content that was known only in its other form still belongs to the event that had it first.
  if deliveries -> 0 ? 'keyedBodyHash' then
    update webhook_inbox.catch_up_ids c set dedupe_key = earlier.dedupe_key
    from jsonb_to_recordset(deliveries) as d (source text, "contentHash" text, "keyedContentHash" text),
      lateral (select array[webhook_inbox.hash_key('content ' || source || ':' || "contentHash"),
        webhook_inbox.hash_key('content ' || source || ':' || "keyedContentHash")] as forms) content,
      lateral (select dedupe_key from webhook_inbox.catch_up_ids where hash = any (forms) and hash <> all (added) limit 1) earlier
    where c.hash = any (added) and c.hash = any (forms);
    -- A plain form is of no use once the keyed form has been stored alone, and `encrypt` would never find it.
    delete from webhook_inbox.catch_up_ids where hash = any (added) and hash = any (array(
      select webhook_inbox.hash_key('content ' || source || ':' || "contentHash")
      from jsonb_to_recordset(deliveries) as d (source text, "contentHash" text, "keyedContentHash" text)
      where webhook_inbox.hash_key('content ' || source || ':' || "keyedContentHash") <> all (added)));
  end if;

  for later in
    with d as materialized (
      select * from jsonb_to_recordset(deliveries) as d (n int, source text, key text, "catchUpId" text, "caughtUp" boolean,
        "contentHash" text, "keyedContentHash" text, "dedupeBy" text)
      where key is not null
    )
    select d.n, c.dedupe_key, 1 as step from d,
      lateral (select * from webhook_inbox.catch_up_ids where hash in (
        webhook_inbox.hash_key('content ' || source || ':' || "contentHash"),
        webhook_inbox.hash_key('content ' || source || ':' || "keyedContentHash")) limit 1) c
    where d."dedupeBy" = 'key-or-content' and d.key <> c.dedupe_key
    union all
    select d.n, c.dedupe_key, 2 from d,
      lateral (select * from webhook_inbox.catch_up_ids where hash = webhook_inbox.hash_key(source || ':' || "catchUpId") limit 1) c
    where c.caught_up and (d."caughtUp" is null or d.key <> c.dedupe_key) or d."caughtUp" and not c.caught_up
    -- The catch-up id has the last word. The first delivery with this content may itself have repeated a caught-up event.
    order by step
  loop
    deliveries := jsonb_set(deliveries, array[(later.n - 1)::text],
      deliveries -> (later.n - 1) || jsonb_build_object('key', later.dedupe_key, 'caughtUp', true));
  end loop;
  return deliveries;
end $$;
