-- A server or role may default to synchronous_commit = off, which acknowledges commits that a crash then loses.
create function webhook_inbox.commit_durably() returns text language sql
return case when current_setting('synchronous_commit') = 'off' then set_config('synchronous_commit', 'on', true) end;
