-- Gives each of these keys that is free to the oldest job behind it.
create function webhook_inbox.advance_keys(of_handler text, keys uuid[]) returns void language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
begin
  update webhook_inbox.jobs set state = 'front'
  where handler = of_handler and event_id = any (array(
    select (select event_id from webhook_inbox.jobs where handler = of_handler and serial_key = key and state = 'behind'
            order by event_id limit 1)
    from unnest(keys) key
    where (select true from webhook_inbox.jobs
           where handler = of_handler and serial_key = key and state not in ('behind', 'dead')) is null));
end $$;
