-- A handler's due jobs in one state, oldest first, leaving out those that were due before `from_due_at`. Starting there
-- skips the rows of finished jobs, which an old snapshot keeps vacuum from removing.
-- It is inlined into its callers, whose `enable_sort = off` leaves the planner only jobs_by_state.
create function webhook_inbox.due_jobs(
  of_handler text, type_pattern text, in_state webhook_inbox.job_state, from_due_at timestamptz, max_jobs int)
returns setof webhook_inbox.jobs language sql stable as $$
  select * from webhook_inbox.jobs
  where handler = of_handler and state = in_state and due_at between from_due_at and now() and type ~ type_pattern
  order by due_at, event_id limit max_jobs
$$;
