-- Grants up to `wanted` calls of a rate-limited handler. The calls must start within `valid_ms`. Until record_calls
-- says when they started, they count as starting at the last moment, so the limit holds even if the process crashes. If
-- fewer calls are granted than wanted, `wait_ms` says when more may be free.
create function webhook_inbox.take_permit(
  of_handler text, new_max int, new_per_ms bigint, permit uuid, wanted int, valid_ms int, out granted int, out wait_ms float8)
language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off
set jit = off set lock_timeout = '5s' as $$
declare
  period interval := make_interval(secs => new_per_ms / 1000.0);
  counted int;
  moment timestamptz;
begin
  perform webhook_inbox.commit_durably();
  insert into webhook_inbox.rate_limits as l (handler, max_calls, per_ms) values (of_handler, new_max, new_per_ms)
  on conflict (handler) do update set max_calls = new_max, per_ms = new_per_ms returning l.used into counted;

  moment := clock_timestamp();
  with expired as (
    delete from webhook_inbox.rate_permits where handler = of_handler and started_by < moment - period returning calls
  )
  select counted - coalesce(sum(calls), 0) into counted from expired;

  granted := greatest(0, least(wanted, new_max - counted));
  if granted > 0 then
    insert into webhook_inbox.rate_permits values (permit, of_handler, granted, moment + make_interval(secs => valid_ms / 1000.0));
  end if;
  if granted < wanted then
    select date_part('epoch', least(started_by, moment) + period - moment) * 1000 into wait_ms
    from webhook_inbox.rate_permits where handler = of_handler order by started_by limit 1;
  end if;
  update webhook_inbox.rate_limits set used = counted + granted,
    -- One second is added, so that `status` does not flicker between one permit and the next.
    limited_until = coalesce(moment + make_interval(secs => wait_ms / 1000 + 1), limited_until)
  where handler = of_handler;
end $$;
