-- Jobs that an operator ended are kept with the finished ones, so that the table which workers search stays small.
alter table webhook_inbox.done_jobs
  -- 'cancelled' or 'dismissed'. Null when the handler finished it.
  add column ended_as text,
  add column last_error text;

-- step
alter table webhook_inbox.held
  add column dismissed_at timestamptz,
  -- As for events.
  add column content_hash bytea,
  -- When a release found an invalid delivery to be a conflict, which its operator had not seen.
  add column conflict_at timestamptz;

-- step
-- One row for each action of an operator.
create table webhook_inbox.audit (
  id bigint primary key,
  action_id uuid not null constraint one_record_per_action unique,
  actor text not null,
  action text not null,
  handler text collate "C",
  -- Without any text that was searched for.
  filter json not null,
  reason text,
  count bigint not null,
  finished boolean not null
);
create index audit_by_actor on webhook_inbox.audit (actor, id);
create index audit_by_action on webhook_inbox.audit (action, id);
create index audit_by_handler on webhook_inbox.audit (handler, id) where handler is not null;

-- What each step of an action answered, for a request that is sent again.
create table webhook_inbox.audit_steps (
  audit_id bigint not null,
  step text not null,
  answer json not null,
  primary key (audit_id, step)
);

-- The events and held deliveries that an action changed.
create table webhook_inbox.audit_subjects (
  subject_id bigint not null,
  audit_id bigint not null,
  primary key (subject_id, audit_id)
);

-- step
create index concurrently done_jobs_ended on webhook_inbox.done_jobs (handler, type, event_id) where ended_as is not null;
