-- A handler's transaction holds a cursor over this function. COMMIT runs a held cursor to its end, so a commit fails
-- unless the inbox has closed the cursor first.
create function webhook_inbox.refuse_commit() returns void language plpgsql as $$
begin
  raise 'A handler must not commit: its writes commit together with its job when it returns.' using errcode = 'WI002';
end $$;
