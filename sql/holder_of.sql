-- The job that holds a serial key, if one does. It is inlined, and the range and order choose the index, as in lock_jobs.
create function webhook_inbox.holder_of(of_handler text, key uuid) returns table (event_id bigint, since timestamptz)
language sql stable as $$
  select event_id, webhook_inbox.first_due_at(event_id, not_before) from webhook_inbox.jobs
  where handler = of_handler and serial_key between key and key and state not in ('behind', 'dead')
  order by serial_key limit 1
$$;
