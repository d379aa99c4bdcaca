-- Only replicas of 0.1.0 called these functions. Later builds install their own, from sql/.
drop function webhook_inbox.accept, webhook_inbox.hold, webhook_inbox.add_parts, webhook_inbox.announce_group,
  webhook_inbox.announce, webhook_inbox.commit_durably, webhook_inbox.advance_keys, webhook_inbox.key_jobs,
  webhook_inbox.claim_jobs, webhook_inbox.settle_job, webhook_inbox.finish_jobs, webhook_inbox.finish_own_job,
  webhook_inbox.refuse_commit;

-- step
-- The next steps make the column `not null`. Validating a check first lets groups take writes during the table's scan.
alter table webhook_inbox.groups alter announcements set default 0;

-- step
update webhook_inbox.groups set announcements = 0 where announcements is null;

-- step
alter table webhook_inbox.groups add constraint has_a_count check (announcements is not null) not valid;

-- step
alter table webhook_inbox.groups validate constraint has_a_count;

-- step
alter table webhook_inbox.groups alter announcements set not null;
alter table webhook_inbox.groups drop constraint has_a_count;

-- step
-- In 0.2.0, the recipes made these two tables when they were first used.
create table if not exists webhook_inbox.record_writers (
  event_id text,
  table_name text,
  handler text not null,
  primary key (event_id, table_name)
);

create table if not exists webhook_inbox.extraction_tries (
  -- A hash, so that an erasure leaves no id behind.
  document text not null,
  number int not null,
  job text not null,
  key uuid not null default gen_random_uuid(),
  state text not null default 'open' check (state in ('open', 'failed', 'accepted')),
  sends int not null default 1,
  first_sent_at timestamptz not null default now(),
  primary key (document, number)
);
