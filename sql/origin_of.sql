-- The event from which this event came through emits without a delay. The limit is that of such a chain.
create function webhook_inbox.origin_of(event_id bigint) returns bigint language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off as $$
declare
  parent bigint;
begin
  for step in 1..100 loop
    select parent_id into parent from webhook_inbox.events where id = event_id and depth > 0;
    exit when parent is null;
    event_id := parent;
  end loop;
  return event_id;
end $$;
