-- Reads have a table of their own, so that any number of them leaves the actions and the timelines as fast as before.
create table webhook_inbox.audit_reads (
  id bigint primary key,
  actor text not null,
  shown text[] not null,
  subject_ids bigint[] not null
);
create index audit_reads_by_actor on webhook_inbox.audit_reads (actor, id);
create index audit_reads_by_subject on webhook_inbox.audit_reads using gin (subject_ids);

-- step
create index concurrently audit_subjects_by_record on webhook_inbox.audit_subjects (audit_id);
