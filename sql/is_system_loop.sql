-- Whether an event of this type, caused by `parent`, would have two ancestors of its own type. A handler of alerts can
-- cause another alert, and this rule ends that loop. A limit on depth would not do: with two such handlers, the number
-- of events doubles at each step.
create function webhook_inbox.is_system_loop(new_type text, parent bigint) returns boolean language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off as $$
begin
  return (
    with recursive ancestors (parent_id, type) as (
      select parent_id, type from webhook_inbox.events where id = parent
      union all
      select e.parent_id, e.type from ancestors a,
        lateral (select parent_id, type from webhook_inbox.events where id = a.parent_id limit 1) e
    )
    -- A timer that has set itself again for years has millions of ancestors, and reading them all would take too long.
    select count(*) >= 2 from (select type from ancestors limit 10000) nearest where type = new_type);
end $$;
