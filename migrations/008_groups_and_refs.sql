-- A part stored by a build that had no ranks has 0 until the backfill reaches it.
alter table webhook_inbox.group_parts add column rank float8 not null default 0;

-- step
-- No defaults: Postgres refuses them while a function of migration 002 takes this table's row type.
alter table webhook_inbox.groups
  add column changed_event_id bigint,
  -- How many events the inbox has made for it, which keeps their dedupe keys apart.
  add column announcements int,
  -- Set while a part is one that an operator erased. Nobody is then chased for the rest.
  add column erased_at timestamptz;

-- step
-- Events for an index whose part is a better event.
create table webhook_inbox.group_runners_up (
  group_key uuid not null,
  index bigint not null,
  event_id bigint not null,
  rank float8 not null,
  primary key (group_key, index, event_id)
);
create index group_runners_up_by_event on webhook_inbox.group_runners_up (event_id);

create view webhook_inbox.group_members as
  select group_key, index, event_id, true as is_part from webhook_inbox.group_parts
  union all
  select group_key, index, event_id, false from webhook_inbox.group_runners_up;

-- The inbox's events for a group that no column of `groups` names any longer.
create table webhook_inbox.earlier_announcements (
  group_key uuid not null,
  event_id bigint not null,
  primary key (group_key, event_id)
);

create view webhook_inbox.group_announcements as
  select key as group_key, event_id
  from webhook_inbox.groups, unnest(array[complete_event_id, changed_event_id, incomplete_event_id]) event_id
  where event_id is not null
  union all
  select group_key, event_id from webhook_inbox.earlier_announcements;

-- The places that held deliveries would take. A row counts while its delivery is held.
create table webhook_inbox.held_parts (
  group_key uuid not null,
  index bigint not null,
  held_id bigint not null,
  primary key (group_key, index, held_id)
);

-- step
-- Those whose total grew after they were complete. `groups_open` has the other unfinished ones.
create index concurrently groups_reopened on webhook_inbox.groups (last_part_at, key)
  where complete_event_id is not null and received < total;

-- step
create index concurrently groups_by_id on webhook_inbox.groups (hashtextextended(lower(group_id collate "C"), 0));

-- step
create index concurrently held_by_release on webhook_inbox.held (released_as) where released_as is not null;

-- step
-- What events and held deliveries are about. They never share an id.
create table webhook_inbox.refs (
  id bigint not null,
  -- Refs with the same number name one document of that delivery. 0 marks what documents share, such as a run.
  document int not null,
  -- Without case, accents and the like.
  folded text collate "C" not null,
  -- Null if folding changed nothing.
  sent text
);
-- By hash, because the keys are random and small ones touch fewer pages.
create index refs_by_hash on webhook_inbox.refs (hashtextextended(folded, 0), id);
create index refs_by_id on webhook_inbox.refs (id, document);

-- Deliveries whose refs are still to be written: those of an older replica, and those with too many for intake.
create table webhook_inbox.unindexed (id bigint primary key);

-- The pass over what was stored before the upgrade, from new to old.
create table webhook_inbox.backfill (
  only_row boolean primary key default true constraint at_most_one_row check (only_row),
  -- Lower ids are from before the upgrade.
  upgrade_id bigint not null,
  -- Lower ids are still to be done. Null when none are.
  before_id bigint
);

-- Triggers, because they also see what an older replica stores and erases.
create function webhook_inbox.queue_for_indexing() returns trigger language plpgsql as $$
begin
  insert into webhook_inbox.unindexed values (new.id) on conflict do nothing;
  return null;
end $$;

create function webhook_inbox.drop_refs() returns trigger language plpgsql
set enable_seqscan = off set jit = off as $$
begin
  -- These two wait for a pass that has already read the body, so that the refs it writes go too.
  perform from webhook_inbox.unindexed where id = new.id for share;
  perform from webhook_inbox.backfill where before_id > new.id for share;
  delete from webhook_inbox.refs where id = new.id;
  return null;
end $$;

-- step
-- Whether its refs were written with it.
alter table webhook_inbox.events add column indexed boolean not null default false;
create trigger queue_for_indexing after insert on webhook_inbox.events
  for each row when (not new.indexed and new.source not in ('inbox', 'app')) execute function webhook_inbox.queue_for_indexing();
create trigger drop_refs after update of body on webhook_inbox.events
  for each row when (new.body is null) execute function webhook_inbox.drop_refs();

-- step
alter table webhook_inbox.held add column indexed boolean not null default false;
create trigger queue_for_indexing after insert or update of body on webhook_inbox.held
  for each row when (not new.indexed and new.body is not null) execute function webhook_inbox.queue_for_indexing();
create trigger drop_refs after update of body on webhook_inbox.held
  for each row when (new.body is null) execute function webhook_inbox.drop_refs();

-- step
-- After the triggers, so that no delivery falls between them and the pass.
insert into webhook_inbox.backfill (upgrade_id, before_id)
select coalesce(next_id, 0), next_id
from (select greatest((select max(id) from webhook_inbox.events), (select max(id) from webhook_inbox.held)) + 1 as next_id) stored;

-- Spares a search for missed events most of the history. It holds while the handler subscribes to these patterns.
create table webhook_inbox.missed_bounds (
  handler text collate "C" primary key,
  patterns text[] not null,
  -- Among the events below this id, only those from `first_id` to `last_id` can have been missed.
  checked_to bigint not null,
  first_id bigint,
  last_id bigint
);
