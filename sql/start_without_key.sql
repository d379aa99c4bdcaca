-- The time from which to search for a handler's jobs that have no serial key yet. The caller knows that no such job is
-- due before `known_start`, unless the job was requeued. Starting there spares the search the rows of finished jobs, which
-- vacuum cannot remove while an old snapshot is open. Callers set `enable_sort = off`, so only jobs_requeued fits the order.
create function webhook_inbox.start_without_key(of_handler text, known_start timestamptz) returns timestamptz language plpgsql stable as $$
begin
  return least(known_start, (
    select webhook_inbox.first_due_at(event_id, not_before) from webhook_inbox.jobs
    where handler = of_handler and state = 'ready' and requeued_at is not null order by 1 limit 1));
end $$;
