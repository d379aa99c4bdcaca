-- Makes ids in rising order. They use the clock, because now() is the start of the transaction, and a handler's
-- transaction may be long.
--
-- The transaction gets its own id before the clock is read. So once all transactions that had an id at some moment have
-- ended, no event from before that moment can still appear. Serial keys rely on that.
create function webhook_inbox.new_ids(count int) returns bigint[] language plpgsql as $$
declare
  own_transaction xid8 := pg_current_xact_id();
  base bigint := webhook_inbox.id_at(clock_timestamp());
  ids bigint[] := '{}';
begin
  -- For the few ids of most calls, this loop is several times as fast as a query.
  for n in 1..count loop
    ids[n] := base + nextval('webhook_inbox.id_counter');
    -- If the counter wraps around, the later ids move to the next millisecond.
    if ids[n] < ids[1] then ids[n] := ids[n] + 1000000; end if;
  end loop;
  return ids;
end $$;
