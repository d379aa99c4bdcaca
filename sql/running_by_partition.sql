-- How many calls of a handler are running, by partition. A cancelled attempt counts until it has ended.
create function webhook_inbox.running_by_partition(of_handler text, lease_seconds int) returns jsonb language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
begin
  return coalesce((
    select jsonb_object_agg(key, count) from (
      select key, count(*) from (
        -- A lease that ran out this long ago has been taken back. The limit spares the index entries of finished jobs,
        -- and with the order it leaves the planner only jobs_by_state.
        (select partition_key as key from webhook_inbox.jobs
         where handler = of_handler and state = 'running' and due_at > now() - make_interval(secs => lease_seconds) order by due_at)
        union all
        select serial_key from webhook_inbox.attempts where handler = of_handler and leased_until > now()) calls
      where key is not null group by key) counted), '{}');
end $$;
