-- Ids in rising order. They go by the clock, since now() is the start of what may be a handler's long transaction.
create function webhook_inbox.new_ids(count int) returns bigint[] language plpgsql as $$
declare
  base bigint := webhook_inbox.id_at(clock_timestamp());
  counters bigint[] := array(select nextval('webhook_inbox.id_counter') from generate_series(1, count));
begin
  -- Where the counter starts again, the rest move to the next millisecond.
  return array(select base + counter + case when counter < counters[1] then 1000000 else 0 end from unnest(counters) counter);
end $$;
