alter table webhook_inbox.jobs
  -- When an operator last replayed or retried the job. An action leaves out jobs that were requeued after its preview.
  -- The value is '-infinity' if a worker has requeued the job at its old due time, and no operator has requeued it.
  add column requeued_at timestamptz,
  -- When a worker last claimed the job. Null for a job that was claimed at insert, or not yet.
  add column claimed_at timestamptz,
  -- A replay selected the job while it was running. The job is queued again when it completes.
  add column run_again boolean not null default false;

-- step
-- A job that is cancelled while it runs leaves `jobs` at once, but its handler may still be running. So the row of that
-- attempt takes over the lease and the serial key. `leased_until` is null once the attempt has ended.
alter table webhook_inbox.attempts
  add column claim uuid,
  add column serial_key uuid,
  add column leased_until timestamptz,
  drop constraint known_outcome,
  add constraint known_outcome check (outcome in ('done', 'failed', 'deferred', 'crashed', 'dead', 'cancelled')) not valid;

-- step
alter table webhook_inbox.attempts validate constraint known_outcome;

-- step
create index concurrently attempts_leased on webhook_inbox.attempts (handler, claim) where leased_until is not null;

-- step
-- When a call of the handler last failed with a deadlock.
alter table webhook_inbox.handlers add column deadlocked_at timestamptz;

-- step
-- `{ max, perMs }` as this process's code sets it, or null for no limit.
alter table webhook_inbox.subscriptions add column rate_limit jsonb;

-- step
-- Set if the body held the text that an erasure searched for. That erasure spared the event's siblings. With this mark,
-- a later erasure of the same text spares them too. It is 16 bits of the text's hash, too few to identify a person.
alter table webhook_inbox.events add column erased_for_text smallint;
