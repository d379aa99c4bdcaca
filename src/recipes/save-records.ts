import pg from 'pg';
import type { Db, Handler, HandlerOptions } from '../handlers/define.js';
import { PermanentError } from '../handlers/errors.js';
import type { EventOf } from '../sources/event-types.js';

type Run = EventOf<'talonic:run.completed'>;
type Row = Record<string, unknown>;

export interface SaveRecordsOptions extends HandlerOptions<Run> {
  /** `name` or `schema.name`. It needs the columns `event_id` and `row`, unique together. */
  table: string;
  /** Your columns' SQL types, if the table should be created when it is missing. */
  columns?: Record<string, string>;
  /** A row, by column. Return nothing to skip the record. */
  map(record: Run['payload']['data']['records'][number], event: Run): Row | null | undefined;
  /** For a Talonic source of another name. */
  source?: string;
}

const ROWS_PER_STATEMENT = 10_000;

/** Postgres text holds neither NUL nor half a surrogate pair, and those are all that `stringify` writes as such escapes. */
function toStorableJson(value: unknown): string {
  return JSON.stringify(value).replace(/\\\\|\\u(?:0000|d[89a-f]..)/g, (sequence) =>
    sequence === '\\\\' ? sequence : '\ufffd',
  );
}

async function upsert(db: Db, table: string, rows: Row[]): Promise<void> {
  const names = new Set<string>();
  for (const row of rows) for (const name in row) names.add(name);
  const columns = [...names].map(pg.escapeIdentifier);
  for (let from = 0; from < rows.length; from += ROWS_PER_STATEMENT) {
    await db.query(
      `insert into ${table} (${columns}) select ${columns} from jsonb_populate_recordset(null::${table}, $1)
       on conflict (event_id, "row") do update set ${columns.map((column) => `${column} = excluded.${column}`)}`,
      [toStorableJson(rows.slice(from, from + ROWS_PER_STATEMENT))],
    );
  }
}

/** Writes the rows of a Talonic run to a table, in the job's transaction. A replay updates them in place. */
export function saveRecords({
  table,
  columns,
  map,
  source = 'talonic',
  ...options
}: SaveRecordsOptions): Handler<'talonic:run.completed'> {
  const quoted = table.split('.').map(pg.escapeIdentifier).join('.');
  return {
    ...options,
    on: `${source}:run.completed` as Run['type'],
    async setup(context) {
      if (columns) {
        const own = Object.entries(columns).map(([name, type]) => `${pg.escapeIdentifier(name)} ${type},`);
        await context.db.query(
          `create table if not exists ${quoted} (event_id text, "row" int, ${own.join(' ')} primary key (event_id, "row"))`,
        );
      }
      await options.setup?.(context);
    },
    async handle(event, { db }) {
      const rows = event.payload.data.records.flatMap((record, row) => {
        const mapped = map(record, event);
        if (mapped instanceof Promise) throw new PermanentError('The map function of saveRecords cannot be async.');
        return mapped ? { ...mapped, event_id: event.id, row } : [];
      });
      // An earlier run of this job may have kept a record that `map` now skips.
      await db.query(`delete from ${quoted} where event_id = $1 and "row" <> all ($2)`, [
        event.id,
        rows.map(({ row }) => row),
      ]);
      await upsert(db, quoted, rows).catch((cause) => {
        throw cause.code?.startsWith('22')
          ? new PermanentError(`A value does not fit its column in ${table}.`, { cause })
          : cause;
      });
    },
  };
}
