-- Commits a batch of verified deliveries or emitted events. `bodies` is all their bytes, end to end. make_jobs explains
-- `offers` and `lease_seconds`. `lock_wait` replaces the lock_timeout below.
--
-- The busy paths are SQL functions, so that each takes one round trip and Postgres caches its plans. Named statements
-- would cache plans too, but they break behind PgBouncer.
create function webhook_inbox.accept(deliveries jsonb, bodies bytea, offers jsonb default '[]', lease_seconds int default 0,
  lock_wait text default null)
returns json language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
set lock_timeout = '5s' as $$
declare
  ids bigint[] := webhook_inbox.new_ids(jsonb_array_length(deliveries));
  -- These arrays have one item for each delivery. An id is null if the delivery made no event.
  stored bigint[];
  types text[];
  not_befores timestamptz[];
  has_refs boolean;
  has_joins boolean;
  separated jsonb;
  made json;
  parts jsonb;
  others json;
  made_system_events boolean := false;
begin
  perform webhook_inbox.commit_durably();
  if lock_wait is not null then perform set_config('lock_timeout', lock_wait, true); end if;

  -- A second round stores the deliveries that separate_repeats gave a key of their own.
  loop
    with batch as materialized (
      select d.*, ids[d.n] as id, webhook_inbox.hash_key(d.source || ':' || d.key) as key_hash,
        case when d.at is not null then greatest(to_timestamp(d.at / 1000), clock_timestamp())
          else clock_timestamp() + make_interval(secs => d."delayMs" / 1000) end as not_before
      from jsonb_to_recordset(deliveries) as d (n int, source text, type text collate "C", key text, start int, size int,
        headers text, parts jsonb, "parentId" bigint, depth smallint, "delayMs" float8, trace text, "contentHash" text,
        "indexLater" boolean, refs jsonb, "arrivedAt" float8, at float8, "join" jsonb, length int, "encryptedWith" text,
        "keyedBodyHash" text, "keyedContentHash" text)
    ), inserted as (
      insert into webhook_inbox.events (id, key_hash, size, source, type, dedupe_key, body_hash, body, headers, parent_id, depth, not_before,
        trace, content_hash, indexed, arrived_at, encrypted_with)
      select id, key_hash, size, source, type, key,
        case when "encryptedWith" is null then sha256(substring(bodies from start for size)) else decode("keyedBodyHash", 'hex') end,
        substring(bodies from start for coalesce(length, size)), headers::json, "parentId", depth, not_before, trace,
        webhook_inbox.hash_as("encryptedWith", "contentHash", "keyedContentHash"), "indexLater" is null,
        to_timestamp("arrivedAt" / 1000), "encryptedWith"
      -- Sorted so that two replicas inserting the same keys take their locks in the same order.
      from (select * from batch where key is not null order by key_hash, n) sorted
      on conflict (key_hash) do nothing returning id
    ), marked as materialized (
      select case when id in (select id from inserted) then id else stored[n] end as id, source, type, not_before, batch.parts, refs, "join"
      from batch
    )
    select array_agg(id), array_agg(type), array_agg(not_before), bool_or(id is not null and refs is not null), bool_or("join" is not null),
      (select jsonb_agg(part || jsonb_build_object('source', source, 'eventId', id))
       from marked, jsonb_array_elements(marked.parts) part where id is not null)
    into stored, types, not_befores, has_refs, has_joins, parts from marked;

    exit when array_position(stored, null) is null;
    perform webhook_inbox.require_encryption_key(deliveries);
    separated := webhook_inbox.separate_repeats(deliveries);
    exit when separated is null;
    deliveries := separated;
    -- The caller does not know the new keys, from which idempotency keys are made. So its worker reads these events back.
    offers := '[]';
  end loop;

  if has_refs then
    perform webhook_inbox.add_refs(deliveries, stored);
  end if;
  made := webhook_inbox.make_jobs(stored, types, not_befores, offers, lease_seconds);
  if array_position(stored, null) is not null then
    select * into others, made_system_events from webhook_inbox.hold(deliveries, bodies, ids, stored);
  end if;
  if parts is not null then
    made_system_events := webhook_inbox.add_parts(parts) or made_system_events;
  end if;
  if has_joins then
    made_system_events := webhook_inbox.join_parts(deliveries) or made_system_events;
  end if;
  return json_build_object('ids', ids::text[], 'jobs', made, 'others', coalesce(others, '[]'), 'madeSystemEvents', made_system_events);
end $$;
