-- The schema webhook_inbox as the migrations leave it. It is for reading: the inbox itself runs migrations/.
-- `npm run schema` writes the statements, and keeps the comments. The functions in sql/ are not listed here.
-- Text that a sender chose is stored as the inside of a JSON string, because `text` cannot hold NUL or half a surrogate.

-- Who removed an event's body.
create type webhook_inbox.eraser as enum (
  'retention',
  'operator',
  -- A later call replaced the timer before it was due.
  'schedule',
  -- The timer was called off before it was due.
  'unschedule',
  -- `encrypt --give-up` removed the body, because its encryption key was lost.
  'lost_key'
);

-- The stored states of a job that is not finished. Users see the first four as `pending`, or as `scheduled` for a timer.
-- Each state is its own range of the index jobs_by_state, so a claim never reads jobs that it may not take.
create type webhook_inbox.job_state as enum (
  -- The job has no serial key, or no worker has computed its serial key yet.
  'ready',
  -- The job holds its serial key.
  'front',
  -- The job waits for its serial key.
  'behind',
  -- The job was lost in several crashes. It must next run with no other call beside it.
  'suspect',
  -- A process holds the job's lease.
  'running',
  -- The job has failed permanently.
  'dead'
);

-- An id is the time in milliseconds, followed by six digits of this counter. So one index serves both order and time
-- filters, and a database that was restored from a backup does not give out an id twice.
create sequence webhook_inbox.id_counter minvalue 0 maxvalue 999999 cycle;

-- The lowest id of this millisecond.
create function webhook_inbox.id_at(moment timestamptz)
 RETURNS bigint
 LANGUAGE sql
 STABLE
RETURN ((floor((EXTRACT(epoch FROM moment) * (1000)::numeric)))::bigint * 1000000);

-- The time at which an id was made.
create function webhook_inbox.time_of(id bigint)
 RETURNS timestamptz
 LANGUAGE sql
 IMMUTABLE
RETURN to_timestamp(((((id / 1000000))::numeric / 1000.0))::double precision);

-- A new id, for statements that an operator runs by hand.
create function webhook_inbox.new_id()
 RETURNS bigint
 LANGUAGE sql
RETURN (webhook_inbox.id_at(now()) + nextval('webhook_inbox.id_counter'::regclass));

-- Keys are indexed by 128 bits of their SHA-256, because a long key does not fit in a B-tree row.
create function webhook_inbox.hash_key(key text)
 RETURNS uuid
 LANGUAGE sql
 STABLE
RETURN (encode(SUBSTRING(sha256(convert_to(key, 'UTF8'::name)) FROM 1 FOR 16), 'hex'::text))::uuid;

-- The primary key of a group.
create function webhook_inbox.group_key(source text, kind text, group_id text)
 RETURNS uuid
 LANGUAGE sql
 STABLE
RETURN webhook_inbox.hash_key((((((source || ':'::text) || (length(kind))::text) || ':'::text) || kind) || group_id));

-- The number of the advisory lock for a handler's serial keys.
create function webhook_inbox.serial_lock(handler text)
 RETURNS bigint
 LANGUAGE sql
 IMMUTABLE
RETURN hashtextextended(('webhook_inbox.serial:'::text || handler), (0)::bigint);

-- A job's place in its queue: when its event arrived, or when its timer came due.
create function webhook_inbox.first_due_at(event_id bigint, not_before timestamptz)
 RETURNS timestamptz
 LANGUAGE sql
 IMMUTABLE
RETURN COALESCE(not_before, webhook_inbox.time_of(event_id));

-- A trigger. It queues a delivery whose refs were not written with it.
create function webhook_inbox.queue_for_indexing()
 RETURNS trigger
 LANGUAGE plpgsql
AS $function$
begin
  insert into webhook_inbox.unindexed values (new.id) on conflict do nothing;
  return null;
end $function$;

-- A trigger. It deletes a delivery's refs when its body is removed.
create function webhook_inbox.drop_refs()
 RETURNS trigger
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
begin
  -- These two wait for a pass that has already read the body, so that the refs it writes go too.
  perform from webhook_inbox.unindexed where id = new.id for share;
  perform from webhook_inbox.backfill where before_id > new.id for share;
  delete from webhook_inbox.refs where id = new.id;
  return null;
end $function$;

-- A trigger. It removes an attempt's log when its message is erased.
create function webhook_inbox.drop_log()
 RETURNS trigger
 LANGUAGE plpgsql
AS $function$
begin
  new.log := null;
  new.message_hash := null;
  return new;
end $function$;

-- A trigger. It fills `message_hash` of a job that has died.
create function webhook_inbox.note_last_message()
 RETURNS trigger
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
begin
  -- The range and the joined texts leave the planner only the primary key.
  update webhook_inbox.jobs set message_hash = coalesce(new.message_hash, webhook_inbox.hash_key(coalesce(new.message, '')))
  where event_id between new.event_id and new.event_id and handler || '' = new.handler and state::text = 'dead';
  return null;
end $function$;

-- Stores what an app emits or schedules. It calls a function of a running build, since the app may have another version.
create function webhook_inbox.call_from_app(routine text, deliveries jsonb, bodies bytea)
 RETURNS json
 LANGUAGE plpgsql
AS $function$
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
end $function$;

-- Raises an error if the process that sent these deliveries does not share the database's hashing key.
create function webhook_inbox.require_encryption_key(deliveries jsonb)
 RETURNS void
 LANGUAGE plpgsql
AS $function$
begin
  if deliveries -> 0 ? 'encryptedWith' then
    -- A search for the rows under this key waits for this lock, and so sees the rows of an app's open transaction.
    perform pg_advisory_xact_lock_shared(hashtextextended('webhook_inbox.key ' || (deliveries -> 0 ->> 'encryptedWith'), 0));
    if not exists (select from webhook_inbox.encryption_keys where id = deliveries -> 0 ->> 'encryptedWith' and is_used) then
      raise 'The inbox does not encrypt with the key %. Start the inbox with that key as its ENCRYPTION_KEY first.',
        deliveries -> 0 ->> 'encryptedWith';
    end if;
  elsif exists (select from webhook_inbox.encryption_keys where is_used)
    and not exists (select from webhook_inbox.encryption_keys where id = deliveries -> 0 ->> 'readsWith') then
    raise 'This database is encrypted, and this process lacks its key. Set ENCRYPTION_KEY, or encryptionKeys in createInbox.';
  end if;
end $function$;

-- The migrations that have finished.
create table webhook_inbox.migrations (
  version integer not null,
  applied_at timestamptz not null default now(),
  constraint migrations_pkey PRIMARY KEY (version)
);

-- How far each migration has come, and which process is running it.
create table webhook_inbox.migration_progress (
  version integer not null,
  -- If true, a build that does not know this migration refuses to start.
  breaking boolean not null,
  steps_done integer not null,
  process uuid not null,
  stepped_at timestamptz not null,
  constraint migration_progress_pkey PRIMARY KEY (version)
);

-- Accepted deliveries, emitted events and system events. A row is never deleted, so an erased event still dedupes.
create table webhook_inbox.events (
  id bigint not null,
  -- The hash of the source and the dedupe key.
  key_hash uuid not null,
  size integer not null,
  erased_by webhook_inbox.eraser,
  source text collate "C" not null,
  type text collate "C" not null,
  dedupe_key text not null,
  body_hash bytea not null,
  -- Null once the body is removed. `erased_by` says why.
  body bytea,
  -- Only the headers that the source lists, and a signed query.
  headers json,
  -- The W3C traceparent of the span that made the event.
  trace text,
  -- The event that caused this one. A group's events also descend from all its members.
  parent_id bigint,
  -- How many emits in a row, with no delay, led to this event.
  depth smallint,
  -- For a timer: when its jobs are first due.
  not_before timestamptz,
  -- For a source whose retries differ in their bytes: the hash of what the retries have in common.
  content_hash bytea,
  -- Set if the delivery was first kept as unverified, and so arrived earlier than its id says.
  arrived_at timestamptz,
  -- Whether its refs were written with it.
  indexed boolean not null default false,
  -- If the body held the text that an erasure searched for: 16 bits of that text's hash. A later erasure of the same text
  -- spares the event's siblings too.
  erased_for_text smallint,
  -- The id of the key that `body` is encrypted with. If it is set, the row's hashes are keyed.
  encrypted_with text collate "C",
  constraint body_is_kept_until_erased CHECK ((body IS NULL) = (erased_by IS NOT NULL)),
  constraint events_pkey PRIMARY KEY (id),
  constraint one_event_per_key UNIQUE (key_hash)
);
CREATE INDEX events_by_type ON webhook_inbox.events USING btree (type, id);
CREATE INDEX events_with_body ON webhook_inbox.events USING btree (id) WHERE erased_by IS NULL;
CREATE INDEX events_by_parent ON webhook_inbox.events USING btree (parent_id) WHERE parent_id IS NOT NULL;
CREATE TRIGGER drop_refs AFTER UPDATE OF body ON webhook_inbox.events FOR EACH ROW WHEN (new.body IS NULL) EXECUTE FUNCTION webhook_inbox.drop_refs();
CREATE TRIGGER queue_for_indexing AFTER INSERT ON webhook_inbox.events FOR EACH ROW WHEN (NOT new.indexed AND (new.source <> ALL (ARRAY['inbox'::text, 'app'::text]))) EXECUTE FUNCTION webhook_inbox.queue_for_indexing();

-- Deliveries that are verified, but invalid or in conflict with an event. No handler gets them until they are released.
-- A row outlives its body, so that the same bytes are not held again.
create table webhook_inbox.held (
  id bigint not null,
  source text not null,
  reason text not null,
  -- For a conflict: the event that has the same dedupe key.
  original_id bigint,
  -- The event that a release made of it.
  released_as bigint,
  size integer not null,
  issues json,
  headers json,
  -- The hash of the body, followed by the hash of the headers or the key that tell it from other deliveries.
  body_hash bytea not null,
  body bytea,
  -- For an emitted conflict: the event whose job emitted it.
  parent_id bigint,
  dismissed_at timestamptz,
  content_hash bytea,
  -- When a release found that an invalid delivery is a conflict.
  conflict_at timestamptz,
  indexed boolean not null default false,
  -- The id of the key that `body` is encrypted with. If it is set, the row's hashes are keyed.
  encrypted_with text collate "C",
  constraint conflict_has_original CHECK ((reason = 'conflict'::text) = (original_id IS NOT NULL)),
  constraint held_pkey PRIMARY KEY (id),
  constraint known_reason CHECK (reason = ANY (ARRAY['invalid'::text, 'conflict'::text])),
  constraint same_bytes_held_once UNIQUE (source, body_hash)
);
CREATE INDEX held_open ON webhook_inbox.held USING btree (id) WHERE body IS NOT NULL;
CREATE INDEX held_by_original ON webhook_inbox.held USING btree (original_id) WHERE original_id IS NOT NULL;
CREATE INDEX held_by_parent ON webhook_inbox.held USING btree (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX held_by_release ON webhook_inbox.held USING btree (released_as) WHERE released_as IS NOT NULL;
CREATE TRIGGER drop_refs AFTER UPDATE OF body ON webhook_inbox.held FOR EACH ROW WHEN (new.body IS NULL) EXECUTE FUNCTION webhook_inbox.drop_refs();
CREATE TRIGGER queue_for_indexing AFTER INSERT OR UPDATE OF body ON webhook_inbox.held FOR EACH ROW WHEN (NOT new.indexed AND new.body IS NOT NULL) EXECUTE FUNCTION webhook_inbox.queue_for_indexing();

-- Every handler that has ever registered.
create table webhook_inbox.handlers (
  -- The stored name: the first name that the handler had. Jobs and idempotency keys use it.
  name text collate "C" not null,
  max_attempts integer not null,
  -- False if any subscription of the handler says so.
  replayable boolean not null,
  -- 'infinity' when an operator paused the handler.
  paused_until timestamptz not null default '-infinity'::timestamptz,
  -- What users call the handler now, if that is not `name`.
  current_name text collate "C",
  other_names text[] not null default '{}'::text[],
  -- Ranges of events that the handler ran under another stored name. Those events keep their idempotency keys.
  merged jsonb not null default '[]'::jsonb,
  -- Null unless the handler has `handleBatch`.
  batch_size integer,
  has_serial_key boolean not null default false,
  -- When a call of the handler last failed with a deadlock.
  deadlocked_at timestamptz,
  -- Set from the third failed attempt in a row in one process, until an attempt succeeds.
  failing_since timestamptz,
  -- When `inbox:handler.failing` was last made for the handler.
  failing_alerted_at timestamptz,
  cron text,
  time_zone text,
  -- No tick is made for this time or an earlier time.
  ticked_until timestamptz,
  -- `{ concurrency, rateLimit }`, if the handler has partitions.
  partition jsonb,
  constraint handlers_pkey PRIMARY KEY (name)
);

-- One row for each process and handler. Intake makes jobs for all rows, so old and new replicas both get their jobs.
create table webhook_inbox.subscriptions (
  handler text collate "C" not null,
  process uuid not null,
  types text[] not null,
  -- `types` as one regular expression.
  pattern text not null,
  started_at timestamptz not null default now(),
  -- Until then, no later process replaces this row.
  kept_until timestamptz not null,
  -- Until then, the process counts as running the handler. Null for a receiver.
  running_until timestamptz,
  allows_replay boolean,
  -- `{ max, perMs }` as this process's code sets it.
  rate_limit jsonb,
  constraint subscriptions_handler_fkey FOREIGN KEY (handler) REFERENCES webhook_inbox.handlers(name),
  constraint subscriptions_pkey PRIMARY KEY (handler, process)
);

-- Unfinished and dead jobs only, so that the table which workers search stays small.
create table webhook_inbox.jobs (
  event_id bigint not null,
  -- When the job may run. While it runs, when its lease ends. Once it is dead, when it died.
  due_at timestamptz not null default now(),
  state webhook_inbox.job_state not null default 'ready'::webhook_inbox.job_state,
  -- The attempts that have ended. A running attempt is not counted.
  attempts integer not null default 0,
  -- How many leases in a row ran out.
  crashes integer not null default 0,
  -- Nothing else runs in the job's process, so a crash would be this job's fault.
  alone boolean not null default false,
  handler text collate "C" not null,
  type text collate "C" not null,
  -- A random token for the running attempt. Every write of that attempt checks it.
  claim uuid,
  -- The hash of the job's serial key. For a handler with partitions: the hash of the partition in which the job waits.
  serial_key uuid,
  -- When the job first threw `RetryLater`.
  deferred_since timestamptz,
  -- The class, code and place of the last error, but never its message.
  error text,
  -- For a timer: when it is first due.
  not_before timestamptz,
  -- The job was in a batch that failed, so its next batch has at most this many jobs.
  batch_limit integer,
  -- When an operator last replayed or retried the job.
  requeued_at timestamptz,
  -- When a worker last claimed the job. Null for a job that was claimed at insert, or not yet.
  claimed_at timestamptz,
  -- A replay selected the job while it was running. The job is queued again when it completes.
  run_again boolean not null default false,
  -- While the job is dead: the hash of its last error's message. Dead jobs are counted by it.
  message_hash uuid,
  -- The hash of the partition in which the job runs, or last ran.
  partition_key uuid,
  constraint claimed_while_running CHECK ((claim IS NOT NULL) = (state = 'running'::webhook_inbox.job_state)),
  constraint jobs_pkey PRIMARY KEY (event_id, handler),
  constraint keyed_states_have_a_key CHECK (serial_key IS NOT NULL OR (state <> ALL (ARRAY['front'::webhook_inbox.job_state, 'behind'::webhook_inbox.job_state])))
) with (autovacuum_vacuum_scale_factor=0.02, autovacuum_vacuum_cost_delay=0, vacuum_truncate=false);
CREATE INDEX jobs_by_state ON webhook_inbox.jobs USING btree (handler, state, due_at, event_id);
CREATE UNIQUE INDEX one_holder_per_serial_key ON webhook_inbox.jobs USING btree (handler, serial_key) WHERE serial_key IS NOT NULL AND (state <> ALL (ARRAY['behind'::webhook_inbox.job_state, 'dead'::webhook_inbox.job_state]));
CREATE INDEX jobs_behind_by_age ON webhook_inbox.jobs USING btree (handler, serial_key, webhook_inbox.first_due_at(event_id, not_before), event_id) WHERE state = 'behind'::webhook_inbox.job_state;
CREATE INDEX jobs_requeued ON webhook_inbox.jobs USING btree (handler, webhook_inbox.first_due_at(event_id, not_before)) WHERE state = 'ready'::webhook_inbox.job_state AND requeued_at IS NOT NULL;

-- Jobs that are done, cancelled or dismissed. The key's order makes each filter of a listing one range of the index.
create table webhook_inbox.done_jobs (
  event_id bigint not null,
  finished_at timestamptz not null default now(),
  attempts integer not null,
  duration_ms integer not null,
  handler text collate "C" not null,
  type text collate "C" not null,
  -- 'cancelled' or 'dismissed'. Null when the handler finished the job.
  ended_as text,
  last_error text,
  constraint done_jobs_pkey PRIMARY KEY (handler, type, event_id)
);
CREATE INDEX done_jobs_ended ON webhook_inbox.done_jobs USING btree (handler, type, event_id) WHERE ended_as IS NOT NULL;

-- Every attempt, except the successful attempt that a row of done_jobs stands for.
create table webhook_inbox.attempts (
  event_id bigint not null,
  "position" bigint not null generated always as identity,
  handler text collate "C" not null,
  attempt integer not null,
  outcome text not null,
  finished_at timestamptz not null default now(),
  duration_ms integer,
  error text,
  -- It can quote a payload, so an erasure removes it.
  message text,
  frames text[],
  claim uuid,
  serial_key uuid,
  -- For an attempt that was cancelled while it ran: its lease. Until then, no job with its serial key starts.
  leased_until timestamptz,
  -- What a failed attempt wrote to `ctx.log`, as JSON lines. It is erased with the message.
  log text,
  -- For an encrypted message: its keyed hash.
  message_hash uuid,
  -- When the attempt's job was claimed. Null for a job that was claimed at insert.
  claimed_at timestamptz,
  constraint attempts_pkey PRIMARY KEY (event_id, "position"),
  constraint known_outcome CHECK (outcome = ANY (ARRAY['done'::text, 'failed'::text, 'deferred'::text, 'crashed'::text, 'dead'::text, 'cancelled'::text]))
);
CREATE INDEX attempts_leased ON webhook_inbox.attempts USING btree (handler, claim) WHERE leased_until IS NOT NULL;
CREATE TRIGGER drop_log BEFORE UPDATE OF message ON webhook_inbox.attempts FOR EACH ROW WHEN (new.message IS NULL) EXECUTE FUNCTION webhook_inbox.drop_log();
CREATE TRIGGER note_last_message AFTER INSERT ON webhook_inbox.attempts FOR EACH ROW WHEN (new.outcome = ANY (ARRAY['dead'::text, 'crashed'::text])) EXECUTE FUNCTION webhook_inbox.note_last_message();

-- Sets of events that belong together. A join is a group whose source is 'app'.
create table webhook_inbox.groups (
  key uuid not null,
  source text not null,
  kind text not null,
  group_id text not null,
  total bigint not null,
  -- How many indexes have a part.
  received bigint not null default 0,
  last_part_at timestamptz not null default now(),
  complete_event_id bigint,
  incomplete_event_id bigint,
  changed_event_id bigint,
  -- How many system events were made for the group. The count keeps their dedupe keys apart.
  announcements integer not null default 0,
  -- Set while one of the parts is erased by an operator. The group then gets no timeout event.
  erased_at timestamptz,
  -- For a join whose `of` is a list: the name of each index.
  part_names text[],
  -- For a join that has its own `timeoutMs`.
  timeout interval,
  -- For a join: the part that came last. It counts as the cause of the join's next event.
  last_part_id bigint,
  constraint groups_pkey PRIMARY KEY (key)
);
CREATE INDEX groups_by_time ON webhook_inbox.groups USING btree (last_part_at, key);
CREATE INDEX groups_open ON webhook_inbox.groups USING btree (last_part_at, key) WHERE complete_event_id IS NULL;
CREATE INDEX groups_reopened ON webhook_inbox.groups USING btree (last_part_at, key) WHERE complete_event_id IS NOT NULL AND received < total;
CREATE INDEX groups_by_id ON webhook_inbox.groups USING btree (hashtextextended(lower(group_id COLLATE "C"), 0::bigint));
CREATE INDEX groups_by_deadline ON webhook_inbox.groups USING btree (((last_part_at AT TIME ZONE 'UTC'::text) + timeout)) WHERE timeout IS NOT NULL AND received < total AND incomplete_event_id IS NULL;

-- The best event for each index of a group.
create table webhook_inbox.group_parts (
  group_key uuid not null,
  index bigint not null,
  event_id bigint not null,
  rank double precision not null default 0,
  constraint one_part_per_index PRIMARY KEY (group_key, index)
);
CREATE INDEX group_parts_by_event ON webhook_inbox.group_parts USING btree (event_id);

-- What each source has lately accepted and refused, for `status` and the alerts.
create table webhook_inbox.sources (
  name text not null,
  last_accepted_at timestamptz,
  refused_since_accepted bigint not null default 0,
  last_refusal text,
  alerted_at timestamptz not null default '-infinity'::timestamptz,
  refusing_since timestamptz,
  last_refused_at timestamptz,
  first_seen_at timestamptz not null default now(),
  silence_alerted_at timestamptz not null default '-infinity'::timestamptz,
  unverified_dropped bigint not null default 0,
  -- `catch-up` cannot look back further than this, because the bodies of earlier events were gone.
  catch_up_after timestamptz,
  constraint sources_pkey PRIMARY KEY (name)
);

-- For the dashboard's chart. A flood of unsigned requests adds to a count, and adds no rows.
create table webhook_inbox.delivery_counts (
  minute timestamptz not null,
  source text not null,
  outcome text not null,
  count bigint not null,
  constraint delivery_counts_pkey PRIMARY KEY (minute, source, outcome)
);

-- One row for each rate-limited handler. Replicas take turns by locking it.
create table webhook_inbox.rate_limits (
  handler text collate "C" not null,
  max_calls integer not null,
  per_ms bigint not null,
  -- The sum of the handler's calls in rate_permits.
  used integer not null default 0,
  -- Until then, jobs are waiting for the limit.
  limited_until timestamptz not null default '-infinity'::timestamptz,
  constraint rate_limits_pkey PRIMARY KEY (handler)
);

-- Calls that count against a rate limit until `per_ms` after `started_by`.
create table webhook_inbox.rate_permits (
  id uuid not null,
  handler text collate "C" not null,
  calls integer not null,
  started_by timestamptz not null,
  constraint rate_permits_pkey PRIMARY KEY (id)
);
CREATE INDEX rate_permits_by_age ON webhook_inbox.rate_permits USING btree (handler, started_by);

-- Only replicas of 0.2.0 write this table. If it has a row, the next worker makes the missing jobs and deletes the row.
create table webhook_inbox.awaiting_handlers (
  only_row boolean not null default true,
  from_id bigint not null,
  first_worker_at timestamptz,
  handlers text[] not null default '{}'::text[],
  constraint at_most_one_row CHECK (only_row),
  constraint awaiting_handlers_pkey PRIMARY KEY (only_row)
);

-- The installed sets of the functions in sql/, by the hash that their names end in.
create table webhook_inbox.function_sets (
  hash text not null,
  -- The last heartbeat of a process that calls this set.
  used_at timestamptz not null default now(),
  constraint function_sets_pkey PRIMARY KEY (hash)
);

-- Deliveries with a well-formed signature that matched no signing key. Only verification reads `request` and `body`.
create table webhook_inbox.unverified (
  source text collate "C" not null,
  "position" bigint not null generated always as identity,
  -- The ids of the signing keys that did not verify the delivery when it arrived.
  tried_with text[] not null,
  hash uuid not null,
  arrived_at timestamptz not null,
  expires_at timestamptz not null,
  size integer not null,
  -- The bytes that it counts against UNVERIFIED_MAX_BYTES.
  cost integer not null,
  -- JSON: the claimed signature, the headers that the source lists, and the path if it is signed.
  request text not null,
  body bytea not null,
  -- The id of the key that `body` is encrypted with. If it is set, the row's hashes are keyed.
  encrypted_with text collate "C",
  constraint same_request_kept_once UNIQUE (hash),
  constraint unverified_pkey PRIMARY KEY (source, "position")
);

-- The latest few paths that deliveries were posted to, and that name no source.
create table webhook_inbox.wrong_paths (
  path text not null,
  count bigint not null,
  signed boolean not null,
  last_at timestamptz not null default now(),
  constraint wrong_paths_pkey PRIMARY KEY (path)
);

-- Other ids by which an event is known, kept for ever. A delivery that repeats such an id is a duplicate.
create table webhook_inbox.catch_up_ids (
  hash uuid not null,
  -- Whether `catch-up` made the first event with this id.
  caught_up boolean not null,
  dedupe_key text not null,
  constraint catch_up_ids_pkey PRIMARY KEY (hash)
);

-- One row for each action of an operator.
create table webhook_inbox.audit (
  id bigint not null,
  action_id uuid not null,
  actor text not null,
  action text not null,
  handler text collate "C",
  -- The action's filter, without any text that was searched for.
  filter json not null,
  reason text,
  count bigint not null,
  finished boolean not null,
  -- How many jobs of each handler the action changed, by the name that the handler had then.
  jobs jsonb,
  -- For an erasure: how many events it erased because they came from an erased event.
  emitted bigint not null default 0,
  constraint audit_pkey PRIMARY KEY (id),
  constraint one_record_per_action UNIQUE (action_id)
);
CREATE INDEX audit_by_actor ON webhook_inbox.audit USING btree (actor, id);
CREATE INDEX audit_by_action ON webhook_inbox.audit USING btree (action, id);
CREATE INDEX audit_by_handler ON webhook_inbox.audit USING btree (handler, id) WHERE handler IS NOT NULL;
CREATE INDEX audit_by_jobs ON webhook_inbox.audit USING gin (jobs) WHERE jobs IS NOT NULL;

-- What each step of an action answered. A request that is sent again gets the same answer.
create table webhook_inbox.audit_steps (
  audit_id bigint not null,
  step text not null,
  answer json not null,
  constraint audit_steps_pkey PRIMARY KEY (audit_id, step)
);

-- The events and held deliveries that an action changed.
create table webhook_inbox.audit_subjects (
  subject_id bigint not null,
  audit_id bigint not null,
  constraint audit_subjects_pkey PRIMARY KEY (subject_id, audit_id)
);
CREATE INDEX audit_subjects_by_record ON webhook_inbox.audit_subjects USING btree (audit_id);

-- The events of a group that lost their index to a better event.
create table webhook_inbox.group_runners_up (
  group_key uuid not null,
  index bigint not null,
  event_id bigint not null,
  rank double precision not null,
  constraint group_runners_up_pkey PRIMARY KEY (group_key, index, event_id)
);
CREATE INDEX group_runners_up_by_event ON webhook_inbox.group_runners_up USING btree (event_id);

-- A group's system events that no column of `groups` names any longer.
create table webhook_inbox.earlier_announcements (
  group_key uuid not null,
  event_id bigint not null,
  constraint earlier_announcements_pkey PRIMARY KEY (group_key, event_id)
);

-- The places in groups that held deliveries would take.
create table webhook_inbox.held_parts (
  group_key uuid not null,
  index bigint not null,
  held_id bigint not null,
  -- These three describe a group that has only held parts, and so has no row in `groups`.
  kind text,
  group_id text,
  total bigint,
  constraint held_parts_pkey PRIMARY KEY (group_key, index, held_id)
);

-- The ids and file names by which `find` knows events and held deliveries. Those two never share an id.
create table webhook_inbox.refs (
  id bigint not null,
  -- Refs with the same number name one document of the delivery. 0 marks what its documents share, such as a run.
  document integer not null,
  -- The text without case and accents. With an encryption key: a keyed hash of that.
  folded text collate "C" not null,
  -- The text as it was sent. Null if it equals `folded`. With an encryption key, one ref of each document has all of the
  -- document's names here, encrypted, and the other refs have ''.
  sent text
);
CREATE INDEX refs_by_hash ON webhook_inbox.refs USING btree (hashtextextended(folded, 0::bigint), id);
CREATE INDEX refs_by_id ON webhook_inbox.refs USING btree (id, document);

-- Deliveries whose refs are still to be written.
create table webhook_inbox.unindexed (
  id bigint not null,
  constraint unindexed_pkey PRIMARY KEY (id)
);

-- The position of the one pass that writes the refs of what 0.1.0 stored, from new to old.
create table webhook_inbox.backfill (
  only_row boolean not null default true,
  -- Lower ids are from before the upgrade.
  upgrade_id bigint not null,
  -- Lower ids are still to be done. Null when the pass has ended.
  before_id bigint,
  -- The version of the rules by which the stored refs were written. A build with newer rules starts the pass again.
  refs_version integer not null default 1,
  constraint at_most_one_row CHECK (only_row),
  constraint backfill_pkey PRIMARY KEY (only_row)
);

-- Only replicas of 0.2.0 use this table.
create table webhook_inbox.missed_bounds (
  handler text collate "C" not null,
  patterns text[] not null,
  checked_to bigint not null,
  first_id bigint,
  last_id bigint,
  constraint missed_bounds_pkey PRIMARY KEY (handler)
);

-- The secret that signs the dashboard's forms. The row is made when the dashboard is first used.
create table webhook_inbox.dashboard_secret (
  only_row boolean not null default true,
  secret uuid not null default gen_random_uuid(),
  constraint at_most_one_secret CHECK (only_row),
  constraint dashboard_secret_pkey PRIMARY KEY (only_row)
);

-- An id is a cookie signed with its token. So a row alone opens nothing, and a new token ends the old token's sessions.
create table webhook_inbox.dashboard_sessions (
  id text collate "C" not null,
  expires_at timestamptz not null,
  constraint dashboard_sessions_pkey PRIMARY KEY (id)
);

-- For the recipe `saveRecords`: which handler saved an event to a table that has no column `saved_by`.
create table webhook_inbox.record_writers (
  event_id text not null,
  table_name text not null,
  handler text not null,
  constraint record_writers_pkey PRIMARY KEY (event_id, table_name)
);

-- For the recipe `retryExtraction`: each paid try. Its row commits before the request is sent.
create table webhook_inbox.extraction_tries (
  -- A hash, so that an erasure leaves no id behind.
  document text not null,
  number integer not null,
  job text not null,
  key uuid not null default gen_random_uuid(),
  state text not null default 'open'::text,
  sends integer not null default 1,
  first_sent_at timestamptz not null default now(),
  constraint extraction_tries_pkey PRIMARY KEY (document, number),
  constraint extraction_tries_state_check CHECK (state = ANY (ARRAY['open'::text, 'failed'::text, 'accepted'::text]))
);

-- The latest timer that `schedule` set for each type and key. Calls for one timer take turns by locking its row.
create table webhook_inbox.timers (
  -- The hash of the type and the key.
  key uuid not null,
  event_id bigint,
  constraint timers_pkey PRIMARY KEY (key)
);

-- Calls that count against a partition's rate limit until `per_ms` after `started_by`.
create table webhook_inbox.partition_permits (
  handler text collate "C" not null,
  partition_key uuid not null,
  started_by timestamptz not null,
  claim uuid not null,
  calls integer not null,
  expires_at timestamptz not null,
  constraint partition_permits_pkey PRIMARY KEY (handler, partition_key, started_by, claim)
);
CREATE INDEX partition_permits_by_expiry ON webhook_inbox.partition_permits USING btree (expires_at);

-- The audit's records of the action `read`: one row for each answer that could quote a payload.
create table webhook_inbox.audit_reads (
  id bigint not null,
  actor text not null,
  -- What the answer held, such as `body` or `message`.
  shown text[] not null,
  -- The events and held deliveries that it came from.
  subject_ids bigint[] not null,
  constraint audit_reads_pkey PRIMARY KEY (id)
);
CREATE INDEX audit_reads_by_actor ON webhook_inbox.audit_reads USING btree (actor, id);
CREATE INDEX audit_reads_by_subject ON webhook_inbox.audit_reads USING gin (subject_ids);

-- The encryption keys that processes have, or that stored rows need. It holds no encryption key itself.
create table webhook_inbox.encryption_keys (
  id text collate "C" not null,
  process uuid not null,
  -- The database's one hashing key, encrypted with this key.
  hashing_key bytea not null,
  -- Whether rows may be encrypted with the key.
  is_used boolean not null,
  -- Until then, the process counts as running.
  running_until timestamptz not null,
  constraint encryption_keys_pkey PRIMARY KEY (id, process)
);

-- Every stored type. It skips through the index from one type to the next, where DISTINCT would read every event.
create view webhook_inbox.event_types as
 WITH RECURSIVE event_types(type) AS (
        ( SELECT events.type
           FROM webhook_inbox.events
          ORDER BY events.type
         LIMIT 1)
        UNION ALL
         SELECT following.type
           FROM event_types previous,
            LATERAL ( SELECT events.type
                   FROM webhook_inbox.events
                  WHERE events.type > previous.type
                  ORDER BY events.type
                 LIMIT 1) following
        )
 SELECT type
   FROM event_types;

-- All events of a group: its parts and its runners-up.
create view webhook_inbox.group_members as
 SELECT group_parts.group_key,
    group_parts.index,
    group_parts.event_id,
    true AS is_part
   FROM webhook_inbox.group_parts
UNION ALL
 SELECT group_runners_up.group_key,
    group_runners_up.index,
    group_runners_up.event_id,
    false AS is_part
   FROM webhook_inbox.group_runners_up;

-- All system events of a group.
create view webhook_inbox.group_announcements as
 SELECT groups.key AS group_key,
    event_id.event_id
   FROM webhook_inbox.groups,
    LATERAL unnest(ARRAY[groups.complete_event_id, groups.changed_event_id, groups.incomplete_event_id]) event_id(event_id)
  WHERE event_id.event_id IS NOT NULL
UNION ALL
 SELECT earlier_announcements.group_key,
    earlier_announcements.event_id
   FROM webhook_inbox.earlier_announcements;
