-- Stores a system event, `inbox:<name>`, with its jobs. Returns its id, or null if it would continue a loop.
-- `parent` is the event whose job caused it, if there is one.
create function webhook_inbox.make_system_event(name text, key text, payload text, parent bigint default null)
returns bigint language plpgsql as $$
declare
  new_type text := 'inbox:' || name;
  new_id bigint;
begin
  if parent is not null and webhook_inbox.is_system_loop(new_type, parent) then return null; end if;
  new_id := webhook_inbox.store_own_event(new_type, name || ':' || key, payload, parent);
  perform webhook_inbox.make_jobs(array[new_id], array[new_type]);
  return new_id;
end $$;
