-- For each of these handlers, its first due job in each state that a worker acts on. A handler whose jobs need keys
-- searches its `ready` jobs from a position of their own.
create function webhook_inbox.find_due_work(handlers jsonb)
returns table (name text, state webhook_inbox.job_state, crashes int, due_at timestamptz, paused boolean) language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off
set jit = off as $$
begin
  return query
  select own.name, due.state, due.crashes, due.due_at, (select h.paused_until > now() from webhook_inbox.handlers h where h.name = own.name)
  from jsonb_to_recordset(handlers) as own (name text, pattern text, "fromDueAt" timestamptz, "readyFrom" timestamptz),
    unnest('{ready,front,suspect}'::webhook_inbox.job_state[]) as wanted (state),
    lateral (select case wanted.state when 'suspect' then '-infinity' when 'ready' then coalesce(own."readyFrom", own."fromDueAt")
      else own."fromDueAt" end as from_due_at) start,
    lateral webhook_inbox.due_jobs(own.name, own.pattern, wanted.state, start.from_due_at, 1) due;
end $$;
