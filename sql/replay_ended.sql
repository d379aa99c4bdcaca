-- Queues these done, cancelled or dismissed jobs again, and returns the jobs that it queued. The arrays have one item for each job.
-- It leaves a job whose event has no body, and a done job whose handler is not replayable.
create function webhook_inbox.replay_ended(event_ids bigint[], handlers text[]) returns table (id bigint, handler text)
language plpgsql set plan_cache_mode = force_custom_plan set enable_seqscan = off set jit = off as $$
#variable_conflict use_column
begin
  return query
  with undone as (
    delete from webhook_inbox.done_jobs d
    using unnest(event_ids, handlers) as wanted (id, handler), webhook_inbox.events e
    where e.id = any (event_ids) and e.id = wanted.id and e.erased_by is null
      and d.handler = wanted.handler collate "C" and d.type = e.type and d.event_id = e.id
      and (d.ended_as is not null or (select replayable from webhook_inbox.handlers where name = d.handler))
    -- A cancelled timer waits for its time again. A timer that an operator ran early does not.
    returning d.*, case when d.ended_as = 'cancelled' or e.not_before is null then e.not_before
      else least(e.not_before, d.finished_at) end as not_before
  ), remembered as (
    insert into webhook_inbox.attempts (event_id, handler, attempt, outcome, finished_at, duration_ms)
    select event_id, handler, attempts, 'done', finished_at, duration_ms from undone where ended_as is null
  )
  insert into webhook_inbox.jobs (event_id, handler, type, not_before, due_at, requeued_at)
  select event_id, handler, type, not_before, webhook_inbox.first_due_at(event_id, not_before), clock_timestamp() from undone
  returning event_id, handler::text collate "default";
end $$;
