alter table webhook_inbox.handlers
  -- Set from the third failed attempt in a row in one process, until an attempt succeeds.
  add column failing_since timestamptz,
  -- When `inbox:handler.failing` was last made for the handler.
  add column failing_alerted_at timestamptz;

-- step
-- What a failed attempt wrote to `ctx.log`.
alter table webhook_inbox.attempts
  add column log text,
  -- For an encrypted message: its keyed hash. The plain hash of a plain message is computed where it is needed.
  add column message_hash uuid,
  -- When the attempt's job was claimed. Null for a job that was claimed at insert.
  add column claimed_at timestamptz;

-- This is a trigger so that it also covers an erasure by a replica of 0.2.0.
create function webhook_inbox.drop_log() returns trigger language plpgsql as $$
begin
  new.log := null;
  new.message_hash := null;
  return new;
end $$;
create trigger drop_log before update of message on webhook_inbox.attempts
for each row when (new.message is null) execute function webhook_inbox.drop_log();
