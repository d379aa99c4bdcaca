-- The installed sets of the functions in sql/, by the hash that their names end in.
create table webhook_inbox.function_sets (
  hash text primary key,
  -- The last heartbeat of a process that calls them.
  used_at timestamptz not null default now()
);
