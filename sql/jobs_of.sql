-- An event's unfinished and dead jobs. The range and the order leave the planner only the primary key. With a plain
-- `event_id = …` and statistics of an empty table, the planner reads all of jobs_by_state for each event. The range
-- inflates the estimated cost, so call this with `limit 1` or with JIT off.
create function webhook_inbox.jobs_of(of_event bigint) returns setof webhook_inbox.jobs language sql stable as $$
  select * from webhook_inbox.jobs where event_id between of_event and of_event order by event_id, handler
$$;
