-- An event's unfinished and dead jobs. It is inlined, and the range and order choose the primary key, as in lock_jobs.
-- With a plain `event_id = …`, a planner that takes the table for empty reads all of jobs_by_state for each event.
-- The range inflates the estimated cost, so call it with `limit 1` or with jit off.
create function webhook_inbox.jobs_of(of_event bigint) returns setof webhook_inbox.jobs language sql stable as $$
  select * from webhook_inbox.jobs where event_id between of_event and of_event order by event_id, handler
$$;
