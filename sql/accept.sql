-- Commits a batch of verified deliveries or emitted events. `bodies` is all their bytes, end to end. make_jobs explains
-- `offers` and `lease_seconds`. `lock_wait` replaces the lock_timeout below.
--
-- The busy paths are SQL functions, so that each takes one round trip and Postgres caches its plans. Named statements
-- would cache plans too, but they break behind PgBouncer. For a single delivery, most of the time goes into starting
-- each query. So this function runs as few queries as it can, and each query has as few steps as it can.
create function webhook_inbox.accept(deliveries jsonb, bodies bytea, offers jsonb default '[]', lease_seconds int default 0,
  lock_wait text default null)
returns json language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
set lock_timeout = '5s' as $$
declare
  ids bigint[] := webhook_inbox.new_ids(jsonb_array_length(deliveries));
  durability text := webhook_inbox.commit_durably();
  -- These four arrays have one item for each new event, in no order.
  new_ids bigint[] := '{}';
  positions int[] := '{}';
  types text[] := '{}';
  not_befores timestamptz[] := '{}';
  -- This array has one item for each delivery. An id is null if the delivery made no event.
  stored bigint[] := ids;
  separated jsonb;
  made json;
  parts jsonb;
  others json;
  made_system_events boolean := false;
begin
  if lock_wait is not null then lock_wait := set_config('lock_timeout', lock_wait, true); end if;

  -- A second round stores the deliveries that separate_repeats gave a key of their own.
  loop
    with inserted as (
      insert into webhook_inbox.events (id, key_hash, size, source, type, dedupe_key, body_hash, body, headers, parent_id, depth, not_before,
        trace, content_hash, indexed, arrived_at, encrypted_with)
      select ids[n], key_hash, size, source, type, key,
        case when "encryptedWith" is null then sha256(substring(bodies from start for size)) else decode("keyedBodyHash", 'hex') end,
        substring(bodies from start for coalesce(length, size)), headers::json, "parentId", depth,
        case when at is not null then greatest(to_timestamp(at / 1000), clock_timestamp())
          else clock_timestamp() + make_interval(secs => "delayMs" / 1000) end,
        trace, webhook_inbox.hash_as("encryptedWith", "contentHash", "keyedContentHash"), "indexLater" is null,
        to_timestamp("arrivedAt" / 1000), "encryptedWith"
      from (
        select *, webhook_inbox.hash_key(source || ':' || key) as key_hash
        from jsonb_to_recordset(deliveries) as d (n int, source text, type text, key text, start int, size int, length int,
          headers text, "parentId" bigint, depth smallint, "delayMs" float8, at float8, trace text, "contentHash" text,
          "indexLater" boolean, "arrivedAt" float8, "encryptedWith" text, "keyedBodyHash" text, "keyedContentHash" text)
        -- Sorted so that two replicas inserting the same keys take their locks in the same order.
        where key is not null order by key_hash, n) sorted
      on conflict (key_hash) do nothing returning id, type, not_before
    )
    -- The ids rise, so width_bucket finds an id's position by a binary search.
    select new_ids || array_agg(id), positions || array_agg(width_bucket(id, ids)), types || array_agg(type),
      not_befores || array_agg(not_before)
    into new_ids, positions, types, not_befores from inserted;

    exit when cardinality(new_ids) = cardinality(ids);
    perform webhook_inbox.require_encryption_key(deliveries);
    separated := webhook_inbox.separate_repeats(deliveries);
    exit when separated is null;
    deliveries := separated;
    -- The caller does not know the new keys, from which idempotency keys are made. So its worker reads these events back.
    offers := '[]';
  end loop;
  if cardinality(new_ids) < cardinality(ids) then
    stored := array(select case when id in (select unnest(new_ids)) then id end from unnest(ids) id);
  end if;

  if deliveries @? '$[*].refs' then perform webhook_inbox.add_refs(deliveries, stored); end if;
  made := webhook_inbox.make_jobs(new_ids, types, not_befores, positions, offers, lease_seconds);
  if cardinality(new_ids) < cardinality(ids) then
    select * into others, made_system_events from webhook_inbox.hold(deliveries, bodies, ids, stored);
  end if;
  if deliveries @? '$[*].parts' then
    select jsonb_agg(part || jsonb_build_object('source', source, 'eventId', stored[n])) into parts
    from jsonb_to_recordset(deliveries) as d (n int, source text, parts jsonb), jsonb_array_elements(d.parts) part
    where stored[n] is not null;
  end if;
  if parts is not null then
    made_system_events := webhook_inbox.add_parts(parts) or made_system_events;
  end if;
  if deliveries @? '$[*].join' then
    made_system_events := webhook_inbox.join_parts(deliveries) or made_system_events;
  end if;
  return json_build_object('ids', ids::text[], 'jobs', made, 'others', coalesce(others, '[]'), 'madeSystemEvents', made_system_events);
end $$;
