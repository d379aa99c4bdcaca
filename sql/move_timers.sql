-- Commits calls of `schedule` and `unschedule`. The arguments are as for accept, and each call also has `timer`.
-- Returns the ids of the new timers, and how many timers were withdrawn.
create function webhook_inbox.move_timers(calls jsonb, bodies bytea, lock_wait text default '5s') returns json language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
set lock_timeout = '5s' as $$
declare
  -- These arrays have one item for each timer. The hash of its new event's key is null if the timer is called off.
  keys uuid[];
  event_keys uuid[];
  old_ids bigint[];
  new_ids bigint[];
  to_store jsonb;
  withdrawn int;
begin
  perform webhook_inbox.commit_durably();
  perform set_config('lock_timeout', lock_wait, true);

  with last_calls as materialized (
    select distinct on (1) webhook_inbox.hash_key(call #>> '{timer,key}') as key, call, (call #> '{timer,removes}')::boolean as removes
    from jsonb_array_elements(calls) with ordinality as given (call, n)
    -- A job that was done before moves no timer. Its replay has left a row with the outcome 'done' in `attempts`.
    where (select true from webhook_inbox.attempts
           where event_id = (call ->> 'parentId')::bigint and handler = call #>> '{timer,handler}' and outcome = 'done' limit 1) is null
      -- A call that is sent again has the dedupe key of its first event, and moves no timer either.
      and (select true from webhook_inbox.events where key_hash = webhook_inbox.hash_key('app:' || (call ->> 'key'))) is null
    order by 1, n desc
  )
  select array_agg(key), array_agg(case when not removes then webhook_inbox.hash_key('app:' || (call ->> 'key')) end),
    (select jsonb_agg(call || jsonb_build_object('n', n))
     from (select call, row_number() over () as n from last_calls where not removes) renumbered)
  into keys, event_keys, to_store from last_calls;
  if keys is null then return '{"ids": [], "withdrawn": 0}'; end if;

  -- This locks each timer, in key order, and changes none. `unschedule` inserts a row too, so that it waits for a
  -- `schedule` that has not committed yet.
  insert into webhook_inbox.timers (key) select key from unnest(keys) key order by key
  on conflict (key) do update set event_id = null where false;
  if to_store is not null then perform webhook_inbox.accept(to_store, bodies, lock_wait => lock_wait); end if;

  -- The two ids are equal if the same call was sent twice at once.
  select array_agg(nullif(old_id, new_id)), array_agg(new_id) into old_ids, new_ids from (
    select (select event_id from webhook_inbox.timers where key = t.key) as old_id,
      (select id from webhook_inbox.events where key_hash = t.event_key) as new_id
    from unnest(keys, event_keys) as t (key, event_key) offset 0) moved;
  insert into webhook_inbox.timers (key, event_id) select * from unnest(keys, new_ids) as t (key, id) where id is not null
  on conflict (key) do update set event_id = excluded.event_id;
  delete from webhook_inbox.timers where key = any (array(select key from unnest(keys, new_ids) as t (key, id) where id is null));

  withdrawn := webhook_inbox.withdraw_timers(array_remove(old_ids, null),
    array(select old_id from unnest(old_ids, new_ids) as t (old_id, new_id) where new_id is null and old_id is not null));
  return json_build_object('ids', array_remove(new_ids, null)::text[], 'withdrawn', withdrawn);
end $$;
