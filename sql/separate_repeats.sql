-- Takes accept's `deliveries`. Some senders give separate events one dedupe key, because the key is a hash of the body.
-- If such a delivery's key belongs to an event with other content, the delivery gets its content's hash added to its key.
-- Returns the changed list, or null if no key changed.
--
-- The first event keeps the plain key, which is the key that 0.2.0 stores and looks for.
create function webhook_inbox.separate_repeats(deliveries jsonb) returns jsonb language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off as $$
declare
  separate record;
  changed jsonb;
begin
  for separate in
    select d.n, d.key || '#' || left(d."contentHash", 32) as key
    from jsonb_to_recordset(deliveries) as d (n int, source text, key text, "contentHash" text, "keyedContentHash" text, "dedupeBy" text),
      lateral (select id, content_hash, encrypted_with from webhook_inbox.events
               where key_hash = webhook_inbox.hash_key(d.source || ':' || d.key) limit 1) e
    where d."dedupeBy" = 'key-and-content'
      and e.content_hash <> webhook_inbox.hash_as(e.encrypted_with, d."contentHash", d."keyedContentHash")
      -- A delivery that was once held as a conflict becomes an event only through its release, or it would run twice.
      and (select true from webhook_inbox.held h where h.original_id = e.id
             and coalesce(h.content_hash, (select content_hash from webhook_inbox.events where id = h.released_as))
               in (decode(d."contentHash", 'hex'), decode(d."keyedContentHash", 'hex')) limit 1) is null
  loop
    changed := jsonb_set(coalesce(changed, deliveries), array[(separate.n - 1)::text],
      deliveries -> (separate.n - 1) || jsonb_build_object('key', separate.key, 'dedupeBy', null));
  end loop;
  return changed;
end $$;
