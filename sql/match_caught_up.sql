-- Takes accept's `deliveries`, in the same transaction, and records the first event for each catch-up id. Where either
-- that one or a later one was made by catch-up, the later one gets the first one's key, and so becomes its duplicate.
create function webhook_inbox.match_caught_up(deliveries jsonb) returns jsonb language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off set lock_timeout = '5s' as $$
declare
  later record;
begin
  -- This waits for a transaction that is adding the same id, and the next statement then sees its row.
  insert into webhook_inbox.catch_up_ids (hash, caught_up, dedupe_key)
  -- An invalid delivery has no key. It came all the same, which is noted apart from the id of any event.
  select webhook_inbox.hash_key(case when key is null then 'held ' else '' end || source || ':' || "catchUpId"),
    "caughtUp" is true, coalesce(key, '')
  from jsonb_to_recordset(deliveries) as d (n int, source text, key text, "catchUpId" text, "caughtUp" boolean)
  where "catchUpId" is not null order by 1, n on conflict do nothing;

  for later in
    select d.n, c.dedupe_key
    from jsonb_to_recordset(deliveries) as d (n int, source text, key text, "catchUpId" text, "caughtUp" boolean),
      lateral (select * from webhook_inbox.catch_up_ids where hash = webhook_inbox.hash_key(source || ':' || "catchUpId") limit 1) c
    where d.key is not null
      and (c.caught_up and (d."caughtUp" is null or d.key <> c.dedupe_key) or d."caughtUp" and not c.caught_up)
  loop
    deliveries := jsonb_set(deliveries, array[(later.n - 1)::text],
      deliveries -> (later.n - 1) || jsonb_build_object('key', later.dedupe_key, 'caughtUp', true));
  end loop;
  return deliveries;
end $$;
