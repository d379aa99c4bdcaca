-- The version of the rules by which the stored refs were written. A build with newer rules starts the pass again.
alter table webhook_inbox.backfill add column refs_version integer not null default 1;
-- No build with older rules has written refs to this database.
update webhook_inbox.backfill set refs_version = 2 where not exists (select from webhook_inbox.function_sets);

-- step
-- What a group is called, for a group that has only held parts and so no row in `groups`. Null until the indexer's pass.
alter table webhook_inbox.held_parts add column kind text, add column group_id text, add column total bigint;
