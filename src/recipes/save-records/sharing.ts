import pg from 'pg';
import type { Db } from '../../handlers/define.js';
import { PermanentError } from '../../handlers/errors.js';
import type { Target } from './write.js';

/** A table whose key has no `saved_by` cannot tell whose a row is, so this records which handler wrote each run to it. */
export const createWritersTable = (db: Db) =>
  db.query(
    `create table if not exists webhook_inbox.record_writers (
       event_id text, table_name text, handler text not null, primary key (event_id, table_name))`,
  );

/** Throws if another handler has written this run to the table. If one is doing so now, it waits for the outcome. */
export async function claimRun(db: Db, { name, quoted, eventId, handler }: Target): Promise<void> {
  const { rows } = await db.query(
    `insert into webhook_inbox.record_writers as writer
     select $1, relnamespace::regnamespace || '.' || relname, $3 from pg_class where oid = to_regclass($2)
     on conflict (event_id, table_name) do update set handler = writer.handler returning handler`,
    [eventId, quoted, handler],
  );
  const first = rows[0]?.handler;
  if (first === handler) return;
  throw new PermanentError(
    `The handler "${first}" has saved this run to ${name}, and "${handler}" would overwrite its rows. ` +
      'If it is the same handler under a new name, give it "formerly". To let two share the table, run ' +
      `alter table ${quoted} add column saved_by text not null default ${pg.escapeLiteral(first)}, ` +
      'replace its key on (event_id, row) with one on (event_id, row, saved_by), then replay.',
  );
}
