-- A replay queues a job at an old time. This index finds such jobs without reading all finished jobs since that time.
create index concurrently jobs_requeued on webhook_inbox.jobs (handler, webhook_inbox.first_due_at(event_id, not_before))
where state = 'ready' and requeued_at is not null;
