-- Clears what a handler left on its connection. It does what DISCARD ALL does, but keeps the cached plans of our
-- functions. It is a procedure because calling a procedure needs no plan and returns no row.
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
