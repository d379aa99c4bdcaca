-- Ends the leases of those of these attempts that were cancelled while they ran. The next job of each serial key can
-- then start. The arrays have one item for each job.
create function webhook_inbox.end_cancelled_attempts(event_ids bigint[], claims uuid[]) returns void language plpgsql as $$
begin
  update webhook_inbox.attempts set leased_until = null
  where event_id = any (event_ids) and leased_until is not null and (event_id, claim) in (select * from unnest(event_ids, claims));
end $$;
