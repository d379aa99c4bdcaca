-- Has its one row from the dashboard's first use. The secret signs forms, and tells this inbox's cookies from another's.
create table webhook_inbox.dashboard_secret (
  only_row boolean primary key default true constraint at_most_one_secret check (only_row),
  secret uuid not null default gen_random_uuid()
);

-- An id is a cookie signed with the token that was given for it, so a row opens nothing and a new token ends its sessions.
create table webhook_inbox.dashboard_sessions (
  id text collate "C" primary key,
  expires_at timestamptz not null
);
