-- The oldest due jobs whose serial key is not computed yet. They are not locked. If one replica could skip the jobs
-- that another replica is reading, a newer job could get its serial key first. start_without_key explains `known_start`.
create function webhook_inbox.read_jobs_without_key(of_handler text, pattern text, known_start timestamptz, max_jobs int, max_bytes bigint)
returns table (id bigint, source text, type text, dedupe_key text, body bytea, encrypted_with text, headers json,
  parent_id bigint, attempts int)
language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off
set jit = off as $$
declare
  event_ids bigint[];
  attempt_counts int[];
begin
  select array_agg(due.event_id), array_agg(due.attempts) into event_ids, attempt_counts
  from webhook_inbox.due_jobs(of_handler, pattern, 'ready', webhook_inbox.start_without_key(of_handler, known_start), max_jobs) due;
  return query
  select e.id, e.source, e.type, e.dedupe_key, e.body, e.encrypted_with, e.headers, e.parent_id, attempt_counts[e.n]
  from webhook_inbox.read_events(event_ids, max_bytes) e;
end $$;
