-- Makes ids in rising order. They use the clock, because now() is the start of the transaction, and a handler's
-- transaction may be long.
create function webhook_inbox.new_ids(count int) returns bigint[] language plpgsql as $$
declare
  base bigint := webhook_inbox.id_at(clock_timestamp());
  counters bigint[] := array(select nextval('webhook_inbox.id_counter') from generate_series(1, count));
begin
  -- If the counter wraps around, the later ids move to the next millisecond.
  return array(select base + counter + case when counter < counters[1] then 1000000 else 0 end from unnest(counters) counter);
end $$;
