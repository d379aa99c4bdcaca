-- Claims jobs of a handler that has partitions, within each partition's limits. It returns what claim_jobs returns.
--
-- A waiting job holds its partition's hash as its serial key. So each partition has one job in the state `front`, and
-- that job stands in the queue for the whole partition. A claim takes the first partitions in the queue, and sends each
-- to the end of the queue again. So partitions take turns, however long their backlogs are. A partition that has used up
-- its rate limit is put off until it has a call again, and costs nothing meanwhile.
--
-- With `wanted` = 'suspect' it claims suspects, under the same limits. The calls must start within `valid_ms`.
create function webhook_inbox.claim_partitioned(
  of_handler text, pattern text, wanted webhook_inbox.job_state, from_due_at timestamptz, new_claim uuid, max_jobs int,
  max_bytes bigint, lease_seconds int, max_running int, max_calls int, per_ms bigint, valid_ms int)
returns table (id bigint, source text, type text, dedupe_key text, body bytea, encrypted_with text, headers json,
  parent_id bigint, depth smallint, trace text, due_ms float8, history json)
language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
set lock_timeout = '5s' as $$
#variable_conflict use_column
declare
  period interval := per_ms * interval '1 ms';
  moment timestamptz;
  -- How many jobs are running, by partition.
  running jsonb := '{}';
  -- These three arrays have one item for each partition whose turn it is.
  first_ids tid[];
  keys uuid[];
  rooms int[];
  -- The first jobs of the partitions that have used up their rate limit.
  exhausted tid[];
  -- These two have one item for each job.
  row_ids tid[];
  event_ids bigint[];
begin
  if not webhook_inbox.begin_claim(of_handler, lease_seconds) then return; end if;
  -- With this lock, no other replica claims between the count below and this claim.
  perform pg_advisory_xact_lock(webhook_inbox.serial_lock(of_handler));
  moment := clock_timestamp();
  if max_running is not null then running := webhook_inbox.running_by_partition(of_handler, lease_seconds); end if;

  -- A partition can be in the queue although its rate limit is used up, such as one that has just got a new job.
  -- The loop puts such partitions off, until it finds one that may run. It looks at 2,000 at most, because it holds the lock.
  for round in 1..ceil(2000.0 / max_jobs) loop
    select array_agg(row_id) filter (where room > 0), array_agg(key) filter (where room > 0), array_agg(room) filter (where room > 0),
      array_agg(row_id) filter (where room <= 0), max(due_at)
    into first_ids, keys, rooms, exhausted, from_due_at
    from (
      select *, least(max_jobs, max_running - coalesce((running -> key::text)::int, 0), case when max_calls is not null then (
        select calls from webhook_inbox.partition_allowance(of_handler, key, max_calls, period, moment)) end) as room
      from webhook_inbox.next_partitions(of_handler, pattern, wanted, from_due_at, moment, running, max_running, max_jobs) offset 0) next;
    exit when exhausted is null;

    update webhook_inbox.jobs j set due_at = (
      select frees_at from webhook_inbox.partition_allowance(of_handler, coalesce(j.serial_key, j.partition_key), max_calls, period, moment))
    where ctid = any (exhausted);
    exit when first_ids is not null;
  end loop;
  if first_ids is null then return; end if;

  -- If the claim has room for more jobs than there are partitions, each partition gets an equal share of that room.
  select array_agg(row_id order by place, n), array_agg(event_id order by place, n) into row_ids, event_ids
  from unnest(first_ids, keys, rooms) with ordinality as p (first_id, key, room, n), lateral (
    select ctid as row_id, event_id, 0 as place from webhook_inbox.jobs where ctid = first_id
    union all
    select row_id, event_id, place
    from webhook_inbox.lock_behind(of_handler, pattern, key, least(room, max_jobs / cardinality(keys)) - 1)
    where least(room, max_jobs / cardinality(keys)) > 1) taken;

  return query
  with fitting as materialized (
    select * from webhook_inbox.read_events(event_ids, max_bytes)
  ), claimed as (
    update webhook_inbox.jobs j set state = 'running', claim = new_claim, claimed_at = now(), serial_key = null,
      partition_key = coalesce(serial_key, partition_key), due_at = moment + make_interval(secs => lease_seconds)
    where ctid = any (row_ids[:(select max(n) from fitting)])
    returning event_id, partition_key, webhook_inbox.job_history(j, null, partition_key) as history
  ), counted as (
    insert into webhook_inbox.partition_permits (handler, partition_key, started_by, claim, calls, expires_at)
    select of_handler, partition_key, moment + valid_ms * interval '1 ms', new_claim, count(*), moment + valid_ms * interval '1 ms' + period
    from claimed where max_calls is not null and partition_key is not null group by partition_key
  )
  select id, source, type, dedupe_key, body, encrypted_with, headers, parent_id, depth, trace, null::float8,
    ((select jsonb_object_agg(event_id, history) from claimed) -> id::text)::json
  from fitting;

  perform webhook_inbox.advance_keys(of_handler, array_agg(key), next_turn) from (
    select key, coalesce(case when max_calls is not null then (
      select frees_at from webhook_inbox.partition_allowance(of_handler, key, max_calls, period, moment) where calls <= 0) end,
      moment) as next_turn
    from unnest(keys) key offset 0) turns
  group by next_turn;
end $$;
