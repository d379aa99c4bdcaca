-- A handler's due jobs in one state, oldest first. It skips jobs that were due before `from_due_at`. That spares it the
-- rows of finished jobs, which vacuum cannot remove while an old snapshot is open. Postgres inlines this function. Its
-- callers set `enable_sort = off`, so the planner can only use jobs_by_state.
create function webhook_inbox.due_jobs(
  of_handler text, type_pattern text, in_state webhook_inbox.job_state, from_due_at timestamptz, max_jobs int)
returns setof webhook_inbox.jobs language sql stable as $$
  select * from webhook_inbox.jobs
  where handler = of_handler and state = in_state and due_at between from_due_at and now() and type ~ type_pattern
  order by due_at, event_id limit max_jobs
$$;
