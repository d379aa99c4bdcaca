-- Set while the job is dead: `hash_key` of its last error's message. Dead jobs are counted by it, with no look at `attempts`.
alter table webhook_inbox.jobs add column message_hash uuid;

-- step
-- This is a trigger so that it also covers the jobs that die in a replica of 0.2.0.
create function webhook_inbox.note_last_message() returns trigger language plpgsql set enable_seqscan = off set jit = off as $$
begin
  -- The range and the joined texts leave the planner only the primary key.
  update webhook_inbox.jobs set message_hash = coalesce(new.message_hash, webhook_inbox.hash_key(coalesce(new.message, '')))
  where event_id between new.event_id and new.event_id and handler || '' = new.handler and state::text = 'dead';
  return null;
end $$;
create trigger note_last_message after insert on webhook_inbox.attempts
for each row when (new.outcome in ('dead', 'crashed')) execute function webhook_inbox.note_last_message();

-- step
update webhook_inbox.jobs j set message_hash = webhook_inbox.hash_key(coalesce((
  select message from webhook_inbox.attempts a
  where a.event_id = j.event_id and a.handler = j.handler and a.error is not null order by position desc limit 1), ''))
where state = 'dead' and message_hash is null;

-- step
alter table webhook_inbox.audit
  -- How many jobs of each handler the action changed, by the name that the handler had then. Null if it changed no job.
  add column jobs jsonb,
  -- For an erasure: how many events it erased because they came from an erased event.
  add column emitted bigint not null default 0;

-- step
-- Earlier actions have these counts only in the answers of their steps.
update webhook_inbox.audit a set jobs = counted.jobs
from (
  select audit_id, jsonb_object_agg(name, count) as jobs from (
    select audit_id, handler ->> 'name' as name, sum((handler ->> 'count')::bigint) as count
    from webhook_inbox.audit_steps, json_array_elements(answer -> 'handlers') handler
    where audit_id in (select id from webhook_inbox.audit where action in ('replay', 'retry', 'cancel', 'dismiss'))
    group by 1, 2) by_handler
  group by 1) counted
where a.id = counted.audit_id;

-- step
create index concurrently audit_by_jobs on webhook_inbox.audit using gin (jobs) where jobs is not null;
