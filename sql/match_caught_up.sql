-- Takes accept's `deliveries`, in the same transaction. It records the catch-up ids among them, so that catch-up will
-- not make their events. One that catch-up has already made gets that event's key, and so becomes its duplicate.
create function webhook_inbox.match_caught_up(deliveries jsonb) returns jsonb language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off set lock_timeout = '5s' as $$
declare
  late record;
begin
  -- This waits for a catch-up that is making the same id, and the next statement then sees its row.
  insert into webhook_inbox.catch_up_ids (hash)
  select webhook_inbox.hash_key(source || ':' || "catchUpId")
  from jsonb_to_recordset(deliveries) as d (source text, "catchUpId" text) where "catchUpId" is not null
  order by 1 on conflict do nothing;

  for late in
    select d.n, c.dedupe_key from jsonb_to_recordset(deliveries) as d (n int, source text, "catchUpId" text),
      lateral (select * from webhook_inbox.catch_up_ids where hash = webhook_inbox.hash_key(source || ':' || "catchUpId") limit 1) c
    where c.dedupe_key is not null
  loop
    deliveries := jsonb_set(deliveries, array[(late.n - 1)::text],
      deliveries -> (late.n - 1) || jsonb_build_object('key', late.dedupe_key, 'caughtUp', true));
  end loop;
  return deliveries;
end $$;
