-- Clears what a handler left on its connection. It is DISCARD ALL, less the cached plans, which are ours.
create function webhook_inbox.reset_session() returns void language plpgsql as $$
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
