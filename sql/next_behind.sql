-- The oldest job that waits for a serial key, if there is one. The range and the order leave the planner only the index
-- jobs_behind_by_age, however stale the table's statistics are.
create function webhook_inbox.next_behind(of_handler text, key uuid) returns table (event_id bigint, serial_key uuid)
language sql stable as $$
  select event_id, serial_key from webhook_inbox.jobs
  where handler = of_handler and serial_key between key and key and state = 'behind'
  order by serial_key, webhook_inbox.first_due_at(event_id, not_before), event_id limit 1
$$;
