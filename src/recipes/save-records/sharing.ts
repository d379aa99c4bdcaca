// Which handler a run's rows in a table belong to.
import pg from 'pg';
import type { Db } from '../../handlers/define.js';
import { PermanentError } from '../../handlers/errors.js';
import type { Target } from './write.js';

// After a late `formerly`, 0.2.0 saved some runs under one name of a handler and replayed them under another.
// So a row or a claim under any name that the handler has had is the handler's own.
const namesOf = (parameter: string) =>
  `(select unnest(other_names || name::text) from webhook_inbox.handlers where ${parameter} = any (other_names || name::text))`;

/** For a table with `saved_by` in its key: the name under which this handler has saved the run, or will save it. */
export async function savedByOf(db: Db, { quoted, eventId, handler }: Target): Promise<string> {
  const { rows } = await db.query(
    `select name from ${namesOf('$2')} names (name)
     where name <> $2 and exists (select from ${quoted} where event_id = $1 and saved_by = name)
       and not exists (select from ${quoted} where event_id = $1 and saved_by = $2)
     order by name limit 1`,
    [eventId, handler],
  );
  return rows[0]?.name ?? handler;
}

/**
 * For a table without `saved_by` in its key, which cannot tell whose a row is. Records that this handler writes the run,
 * and throws if another handler has written it. If another handler is writing it now, this waits for the outcome.
 */
export async function claimRun(db: Db, { name, quoted, eventId, handler }: Target): Promise<void> {
  const { rows } = await db.query(
    `insert into webhook_inbox.record_writers as writer
     select $1, relnamespace::regnamespace || '.' || relname, $3 from pg_class where oid = to_regclass($2)
     on conflict (event_id, table_name) do update set handler = writer.handler
     returning case when handler in ${namesOf('$3')} then $3 else handler end as handler`,
    [eventId, quoted, handler],
  );
  const first = rows[0]?.handler;
  if (first === handler) return;
  throw new PermanentError(
    `The handler "${first}" has saved this run to ${name}, and "${handler}" would overwrite its rows. ` +
      'If it is the same handler under a new name, give it "formerly". To let two handlers share the table, run ' +
      `alter table ${quoted} add column saved_by text not null default ${pg.escapeLiteral(first)}, ` +
      'replace its key on (event_id, row) with one on (event_id, row, saved_by), then replay.',
  );
}
