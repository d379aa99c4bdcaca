-- Text that a sender chose (keys, types, group ids, error messages) is stored as the inside of a JSON string,
-- because a text column can hold neither NUL nor half a surrogate pair.

-- An id is the time in milliseconds followed by six digits of a counter. So one index serves order and time filters,
-- and a database restored from a backup does not hand out an id twice.
create sequence webhook_inbox.id_counter minvalue 0 maxvalue 999999 cycle;

create function webhook_inbox.id_at(moment timestamptz) returns bigint language sql immutable
return floor(extract(epoch from moment) * 1000)::bigint * 1000000;

create function webhook_inbox.time_of(id bigint) returns timestamptz language sql immutable
return to_timestamp(id / 1000000 / 1000.0);

create function webhook_inbox.new_id() returns bigint language sql
return webhook_inbox.id_at(now()) + nextval('webhook_inbox.id_counter');

-- Keys are indexed by 128 bits of their SHA-256, since a long one overflows a B-tree row.
create function webhook_inbox.hash_key(key text) returns uuid language sql stable
return encode(substring(sha256(convert_to(key, 'UTF8')) for 16), 'hex')::uuid;

create type webhook_inbox.eraser as enum ('retention', 'operator');

-- Rows are never deleted: the key of an erased event still dedupes.
create table webhook_inbox.events (
  id bigint primary key,
  key_hash uuid not null constraint one_event_per_key unique,
  size int not null,
  erased_by webhook_inbox.eraser,
  source text collate "C" not null,
  type text collate "C" not null,
  dedupe_key text not null,
  body_hash bytea not null,
  body bytea,
  constraint body_is_kept_until_erased check ((body is null) = (erased_by is not null))
);
create index events_by_type on webhook_inbox.events (type, id);
create index events_with_body on webhook_inbox.events (id) where erased_by is null;

-- Verified, but given to no handler. The row outlives its body, so the same bytes are never held again.
create table webhook_inbox.held (
  id bigint primary key,
  source text not null,
  reason text not null constraint known_reason check (reason in ('invalid', 'conflict')),
  original_id bigint,
  released_as bigint,
  size int not null,
  issues json,
  -- Only the headers that the source reads, so that a release can type the delivery again.
  headers json,
  body_hash bytea not null,
  body bytea,
  constraint same_bytes_held_once unique (source, body_hash),
  constraint conflict_has_original check ((reason = 'conflict') = (original_id is not null))
);
create index held_open on webhook_inbox.held (id) where body is not null;
create index held_by_original on webhook_inbox.held (original_id) where original_id is not null;

do $$ begin
  alter table webhook_inbox.events alter body set compression lz4;
  alter table webhook_inbox.held alter body set compression lz4;
exception when feature_not_supported then null; -- This server was built without lz4.
end $$;

-- Every handler that has ever registered.
create table webhook_inbox.handlers (
  name text collate "C" primary key,
  max_attempts int not null,
  replayable boolean not null,
  -- 'infinity' when an operator paused it.
  paused_until timestamptz not null default '-infinity'
);

-- One row per process and handler. Intake follows all of them, so old and new replicas of a deploy both get their jobs.
create table webhook_inbox.subscriptions (
  handler text collate "C" not null references webhook_inbox.handlers,
  process uuid not null,
  types text[] not null,
  -- The same list as one regular expression.
  pattern text not null,
  started_at timestamptz not null default now(),
  -- Until then the process counts as alive, and no later one takes its row's place.
  kept_until timestamptz not null,
  -- Null for a receiver, which registers handlers but does not run them.
  running_until timestamptz,
  primary key (handler, process)
);

-- Users see the first four as 'pending'. Each has its own stretch of jobs_by_state, so a claim never walks over jobs
-- that it may not take.
create type webhook_inbox.job_state as enum (
  'ready',   -- has no serial key, or none yet
  'front',   -- holds its serial key
  'behind',  -- waits for its serial key
  'suspect', -- was lost in crashes, and must next run alone
  'running',
  'dead'
);

-- Unfinished and dead jobs only, so the table that workers search stays small.
create table webhook_inbox.jobs (
  event_id bigint not null,
  -- When it may run; while it runs, when its lease ends; once dead, when it died.
  due_at timestamptz not null default now(),
  state webhook_inbox.job_state not null default 'ready',
  -- Attempts spent. The one that is running is not among them.
  attempts int not null default 0,
  -- Leases lost in a row.
  crashes int not null default 0,
  -- Nothing else is running in its process, so a crash would be its own doing.
  alone boolean not null default false,
  handler text collate "C" not null,
  type text collate "C" not null,
  claim uuid,
  serial_key uuid,
  deferred_since timestamptz,
  -- Class, code and place of the last error. Never its message.
  error text,
  primary key (event_id, handler),
  constraint claimed_while_running check ((claim is not null) = (state = 'running')),
  constraint keyed_states_have_a_key check (serial_key is not null or state not in ('front', 'behind'))
) with (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false);
create index jobs_by_state on webhook_inbox.jobs (handler, state, due_at, event_id);
create index jobs_behind on webhook_inbox.jobs (handler, serial_key, event_id) where state = 'behind';
create unique index one_holder_per_serial_key on webhook_inbox.jobs (handler, serial_key)
  where serial_key is not null and state not in ('behind', 'dead');

-- The key's order makes every filter of a listing a range of one index.
create table webhook_inbox.done_jobs (
  event_id bigint not null,
  finished_at timestamptz not null default now(),
  attempts int not null,
  duration_ms int not null,
  handler text collate "C" not null,
  type text collate "C" not null,
  primary key (handler, type, event_id)
);

-- Every attempt but the one that a row of done_jobs stands for.
create table webhook_inbox.attempts (
  event_id bigint not null,
  position bigint generated always as identity,
  handler text collate "C" not null,
  attempt int not null,
  outcome text not null constraint known_outcome check (outcome in ('done', 'failed', 'deferred', 'crashed', 'dead')),
  finished_at timestamptz not null default now(),
  duration_ms int,
  error text,
  message text,
  frames text[],
  primary key (event_id, position)
);

create table webhook_inbox.groups (
  key uuid primary key,
  source text not null,
  kind text not null,
  group_id text not null,
  total bigint not null,
  received bigint not null default 0,
  last_part_at timestamptz not null default now(),
  complete_event_id bigint,
  incomplete_event_id bigint
);
create index groups_by_time on webhook_inbox.groups (last_part_at, key);
create index groups_open on webhook_inbox.groups (last_part_at, key) where complete_event_id is null;

create table webhook_inbox.group_parts (
  group_key uuid not null,
  index bigint not null,
  event_id bigint not null,
  constraint one_part_per_index primary key (group_key, index)
);
create index group_parts_by_event on webhook_inbox.group_parts (event_id);

create table webhook_inbox.sources (
  name text primary key,
  last_accepted_at timestamptz,
  refused_since_accepted bigint not null default 0,
  last_refusal text,
  alerted_at timestamptz not null default '-infinity'
);

-- For the dashboard's chart. A flood of unsigned requests adds to a count, not to the rows.
create table webhook_inbox.delivery_counts (
  minute timestamptz not null,
  source text not null,
  outcome text not null,
  count bigint not null,
  primary key (minute, source, outcome)
);

-- Skips through the index from one type to the next, where DISTINCT would read every event.
create recursive view webhook_inbox.event_types (type) as
  (select type from webhook_inbox.events order by type limit 1)
  union all
  select following.type from event_types previous,
    lateral (select type from webhook_inbox.events where type > previous.type order by type limit 1) following;
