-- Clears what a handler left on its connection. It is DISCARD ALL, less the cached plans, which are ours.
-- A procedure, because a call needs no plan and returns no row.
create procedure webhook_inbox.reset_session() language plpgsql as $$
begin
  reset session authorization;
  reset role;
  reset all;
  execute 'close all';
  deallocate all;
  unlisten *;
  perform pg_advisory_unlock_all();
  discard temp;
  discard sequences;
end $$;
