-- A delivery's hash, in the form that a row with this `encrypted_with` holds. Both forms are given as hex.
create function webhook_inbox.hash_as(encrypted_with text, plain text, keyed text) returns bytea language sql immutable
return decode(case when encrypted_with is null then plain else keyed end, 'hex');
