-- `schedule` removes the body of the timer that it replaces, and `unschedule` removes the body of the timer that it
-- calls off. An event without a body never gets a job again.
alter type webhook_inbox.eraser add value 'schedule';
alter type webhook_inbox.eraser add value 'unschedule';

-- The latest timer of each type and key. Calls for one timer take turns by locking its row.
create table webhook_inbox.timers (
  -- The hash of the type and the key.
  key uuid primary key,
  event_id bigint
);

-- The calls that count against a partition's rate limit until `per_ms` after `started_by`.
create table webhook_inbox.partition_permits (
  handler text collate "C" not null,
  partition_key uuid not null,
  started_by timestamptz not null,
  claim uuid not null,
  calls int not null,
  expires_at timestamptz not null,
  primary key (handler, partition_key, started_by, claim)
);
create index partition_permits_by_expiry on webhook_inbox.partition_permits (expires_at);

-- For an app that emits or schedules in its own transaction. The app may have another version than the service, so it
-- cannot know the hash that the names of the service's functions end in. In every build, `accept` and `move_timers`
-- must work with these two arguments alone.
create function webhook_inbox.call_from_app(routine text, deliveries jsonb, bodies bytea) returns json language plpgsql as $$
declare
  installed name := (
    select proname from webhook_inbox.function_sets
    join pg_proc on proname = (routine || '_' || hash)::name and pronamespace = 'webhook_inbox'::regnamespace
    where pronargs - pronargdefaults = 2 order by used_at desc limit 1);
  answer json;
begin
  if installed is null then
    raise 'webhook-inbox 0.3.0 or later must be running on this database. Start it, or run: webhook-inbox migrate';
  end if;
  perform webhook_inbox.require_encryption_key(deliveries);
  execute format('select webhook_inbox.%I($1, $2)', installed) into answer using deliveries, bodies;
  return answer;
end $$;

-- step
alter table webhook_inbox.handlers
  add column cron text,
  add column time_zone text,
  -- No tick is made for this time or an earlier time.
  add column ticked_until timestamptz,
  -- `{ concurrency, rateLimit }`, if the handler has partitions.
  add column partition jsonb;

-- step
-- The hash of the partition in which the job runs, or last ran.
alter table webhook_inbox.jobs add column partition_key uuid;

-- step
alter table webhook_inbox.groups
  -- For a join whose `of` is a list: the name of each index.
  add column part_names text[],
  -- For a join that has its own `timeoutMs`.
  add column timeout interval,
  -- For a join: the part that came last. It counts as the cause of the join's next event.
  add column last_part_id bigint;

-- step
create index concurrently groups_by_deadline on webhook_inbox.groups (((last_part_at at time zone 'UTC') + timeout))
where timeout is not null and received < total and incomplete_event_id is null;
