-- How many calls a partition's rate limit allows at `moment`, and the earliest time at which one of its counted calls
-- stops counting. A call whose start has not been reported may have started by now, so that time can be too early.
create function webhook_inbox.partition_allowance(of_handler text, key uuid, max_calls int, period interval, moment timestamptz)
returns table (calls bigint, frees_at timestamptz) language sql stable as $$
  select max_calls - coalesce(sum(calls), 0), least(min(started_by), moment) + period from webhook_inbox.partition_permits
  where handler = of_handler and partition_key = key and started_by > moment - period and calls > 0
$$;
