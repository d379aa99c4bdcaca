-- For a source whose retries differ in their bytes: the hash of what they have in common.
alter table webhook_inbox.events add column content_hash bytea,
  -- Set if it was kept sealed, and so came earlier than its id says.
  add column arrived_at timestamptz;

-- step
alter table webhook_inbox.sources
  -- The first and last of the refusals that `refused_since_accepted` counts.
  add column refusing_since timestamptz,
  add column last_refused_at timestamptz,
  -- A source that has never accepted a delivery has been quiet since then.
  add column first_seen_at timestamptz not null default now(),
  add column silence_alerted_at timestamptz not null default '-infinity',
  -- Unverified deliveries that did not fit, or expired.
  add column unverified_dropped bigint not null default 0,
  -- The arrival of the last event whose body was gone before its catch-up id could be read.
  add column catch_up_after timestamptz;

-- step
-- Deliveries with a well-formed signature that matched no key. Only verification reads `request` and `body`.
create table webhook_inbox.unverified (
  source text collate "C" not null,
  -- Rises in the order of commits, since a source's rows are added under a lock.
  position bigint generated always as identity,
  -- The ids of the keys that did not verify it when it came.
  tried_with text[] not null,
  -- Of the source, request and body.
  hash uuid not null constraint same_request_kept_once unique,
  arrived_at timestamptz not null,
  expires_at timestamptz not null,
  size int not null,
  -- What it counts against UNVERIFIED_MAX_BYTES.
  cost int not null,
  -- JSON: the claimed signature, the headers that the source lists, and the path if it is signed.
  request text not null,
  body bytea not null,
  primary key (source, position)
);
-- Anyone can send these, so no time goes to compressing them.
alter table webhook_inbox.unverified alter body set storage external;

-- The latest few paths that deliveries were posted to and that name no source.
create table webhook_inbox.wrong_paths (
  path text primary key,
  count bigint not null,
  -- A request to it had a signature header, so it is more likely a sender's than a scanner's.
  signed boolean not null,
  last_at timestamptz not null default now()
);

-- Kept for ever, so that an event which came is never caught up, and one that was caught up is a duplicate if it comes.
create table webhook_inbox.catch_up_ids (
  hash uuid primary key,
  -- Of the first event with this id.
  caught_up boolean not null,
  dedupe_key text not null
);
