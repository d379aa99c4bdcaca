-- `encrypt --give-up` removes the bodies that only a lost encryption key could read.
alter type webhook_inbox.eraser add value 'lost_key';

-- The encryption keys that processes have, or that stored rows need. It holds no encryption key itself.
create table webhook_inbox.encryption_keys (
  id text collate "C",
  process uuid,
  -- The database's one hashing key, encrypted with this key.
  hashing_key bytea not null,
  -- Whether rows may be encrypted with the key.
  is_used boolean not null,
  -- Until then, the process counts as running.
  running_until timestamptz not null,
  primary key (id, process)
);

-- Takes accept's `deliveries`, and raises an error if their process does not share the database's hashing key. Such a
-- process cannot tell a repeat from a new delivery.
create function webhook_inbox.require_encryption_key(deliveries jsonb) returns void language plpgsql as $$
begin
  if deliveries -> 0 ? 'encryptedWith' then
    -- A search for the rows under this key waits for this lock, and so sees the rows of an app's open transaction.
    perform pg_advisory_xact_lock_shared(hashtextextended('webhook_inbox.key ' || (deliveries -> 0 ->> 'encryptedWith'), 0));
    if not exists (select from webhook_inbox.encryption_keys where id = deliveries -> 0 ->> 'encryptedWith' and is_used) then
      raise 'The inbox does not encrypt with the key %. Start the inbox with that key as its ENCRYPTION_KEY first.',
        deliveries -> 0 ->> 'encryptedWith';
    end if;
  elsif exists (select from webhook_inbox.encryption_keys where is_used)
    and not exists (select from webhook_inbox.encryption_keys where id = deliveries -> 0 ->> 'readsWith') then
    raise 'This database is encrypted, and this process lacks its key. Set ENCRYPTION_KEY, or encryptionKeys in createInbox.';
  end if;
end $$;

-- step
-- The id of the key that `body` is encrypted with. If it is set, the row's hashes are keyed. It stays when the body is removed.
alter table webhook_inbox.events add column encrypted_with text collate "C";

-- step
alter table webhook_inbox.held add column encrypted_with text collate "C";

-- step
alter table webhook_inbox.unverified add column encrypted_with text collate "C";
