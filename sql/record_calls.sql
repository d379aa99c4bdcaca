-- Records that `started` calls of a permit began at least `ago_ms` ago, and gives back `unused` calls.
create function webhook_inbox.record_calls(of_handler text, permit uuid, started int, unused int, ago_ms float8)
returns void language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off
set jit = off set lock_timeout = '5s' as $$
declare
  remaining int;
begin
  perform from webhook_inbox.rate_limits where handler = of_handler for update;
  update webhook_inbox.rate_permits set calls = calls - started - unused where id = permit returning calls into remaining;
  if not found then return; end if;
  if remaining = 0 then delete from webhook_inbox.rate_permits where id = permit; end if;
  if started > 0 then
    insert into webhook_inbox.rate_permits
    values (gen_random_uuid(), of_handler, started, now() - make_interval(secs => ago_ms / 1000));
  end if;
  if unused > 0 then
    update webhook_inbox.rate_limits set used = used - unused, limited_until = '-infinity' where handler = of_handler;
  end if;
end $$;
