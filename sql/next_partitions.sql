-- Locks and returns the first jobs of the partitions whose turn it is. A partition that is at its concurrency keeps its
-- place in the queue. There are at most as many of those as there are running jobs.
create function webhook_inbox.next_partitions(of_handler text, pattern text, wanted webhook_inbox.job_state,
  from_due_at timestamptz, moment timestamptz, running jsonb, max_running int, max_partitions int)
returns table (row_id tid, key uuid, due_at timestamptz) language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off
set jit = off as $$
#variable_conflict use_column
begin
  return query
  select ctid, coalesce(serial_key, partition_key), due_at from webhook_inbox.jobs
  where handler = of_handler and state = wanted and due_at between from_due_at and moment and type ~ pattern
    and ((running -> coalesce(serial_key, partition_key)::text)::int >= max_running) is not true
  order by due_at, event_id limit max_partitions for update skip locked;
end $$;
