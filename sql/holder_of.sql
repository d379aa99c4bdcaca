-- The job that holds a serial key, if there is one. The range and the order leave the planner only the unique index on
-- serial keys, however stale the table's statistics are.
create function webhook_inbox.holder_of(of_handler text, key uuid) returns table (event_id bigint, since timestamptz)
language sql stable as $$
  select event_id, webhook_inbox.first_due_at(event_id, not_before) from webhook_inbox.jobs
  where handler = of_handler and serial_key between key and key and state not in ('behind', 'dead')
  order by serial_key limit 1
$$;
