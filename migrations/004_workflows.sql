alter table webhook_inbox.events
  -- Only those that its source lists.
  add column headers json,
  -- The W3C traceparent of the span that made it.
  add column trace text,
  -- For an event that a job emitted: that job's event, and the length of the chain since the last delay.
  add column parent_id bigint,
  add column depth smallint,
  -- For a timer: when its jobs are first due.
  add column not_before timestamptz;

-- step
alter table webhook_inbox.held add column parent_id bigint;

-- step
alter table webhook_inbox.jobs
  -- The event's. Until then the job is no backlog, and its age counts from then.
  add column not_before timestamptz,
  -- It was in a batch that failed, so its next batch has at most this many jobs.
  add column batch_limit int;

-- step
-- `name` is the stored identity, which a rename leaves as it is.
alter table webhook_inbox.handlers
  -- What users call it now, if that is not `name`.
  add column current_name text collate "C",
  add column other_names text[] not null default '{}',
  -- Stretches of events that it handled under another identity, whose idempotency keys they keep.
  add column merged jsonb not null default '[]',
  -- Null unless it has handleBatch.
  add column batch_size int,
  add column has_serial_key boolean not null default false;

-- step
alter table webhook_inbox.subscriptions add column allows_replay boolean;
-- `*` does not match emitted events.
update webhook_inbox.subscriptions set allows_replay = h.replayable, pattern = replace(pattern, '^(?!inbox:)', '^(?!inbox:|app:)')
from webhook_inbox.handlers h where h.name = handler;

-- step
create table webhook_inbox.rate_limits (
  handler text collate "C" primary key,
  max_calls int not null,
  per_ms bigint not null,
  -- The sum of its rows in rate_permits.
  used int not null default 0,
  -- When the limit last kept jobs waiting, it would do so until then.
  limited_until timestamptz not null default '-infinity'
);

-- Calls that count against a limit until `per_ms` after `started_by`.
create table webhook_inbox.rate_permits (
  id uuid primary key,
  handler text collate "C" not null,
  calls int not null,
  started_by timestamptz not null
);
create index rate_permits_by_age on webhook_inbox.rate_permits (handler, started_by);

-- Has its one row from when a receiver starts before any handler exists, until the first workers have made the jobs.
create table webhook_inbox.awaiting_handlers (
  only_row boolean primary key default true constraint at_most_one_row check (only_row),
  from_id bigint not null,
  first_worker_at timestamptz,
  -- Those that the first workers brought.
  handlers text[] not null default '{}'
);

-- step
create index concurrently events_by_parent on webhook_inbox.events (parent_id) where parent_id is not null;

-- step
create index concurrently held_by_parent on webhook_inbox.held (parent_id) where parent_id is not null;

-- step
-- A job's place in its queue. A timer's is when it came due, not when it was set.
create function webhook_inbox.first_due_at(event_id bigint, not_before timestamptz) returns timestamptz language sql immutable
return coalesce(not_before, webhook_inbox.time_of(event_id));

-- It calls a stable function, and the planner inlines it only if it claims no more than that.
alter function webhook_inbox.id_at stable;

-- step
create index concurrently jobs_behind_by_age on webhook_inbox.jobs
  (handler, serial_key, webhook_inbox.first_due_at(event_id, not_before), event_id) where state = 'behind';

-- step
drop index webhook_inbox.jobs_behind;
