import * as z from 'zod';
import type { Db, HandlerOptions } from '../../handlers/define.js';
import { PermanentError } from '../../handlers/errors.js';
import { UserError } from '../../runtime/user-error.js';
import type { EventOf, EventType } from '../../sources/event-types.js';
import { type Recipe, recipe, required } from '../recipe.js';
import { claimRun, savedByOf } from './sharing.js';
import { createOrExtend, describeTable, OWN_KEY } from './table.js';
import { type MappedRow, writeRows } from './write.js';

/** A source that is declared in `Sources` has its own type of row. */
type RunType<Source extends string> = `${Source}:run.completed` extends EventType
  ? `${Source}:run.completed`
  : 'talonic:run.completed';
type Run<Source extends string = 'talonic'> = EventOf<RunType<Source>>;
type RecordOf<Event> = Event extends { payload: { data: { records: (infer Item)[] } } } ? Item : never;

/** The options of {@link saveRecords}. It also takes a handler's fields, such as `concurrency`. */
export interface SaveRecordsOptions<Source extends string = 'talonic'> extends HandlerOptions<Run<Source>> {
  /**
   * The table, as `name` or `schema.name`. A table of your own needs the columns `event_id text` and `row int`, unique
   * together.
   */
  table: string;
  /**
   * Your columns' SQL types by name, such as `{ total: 'numeric' }`. If you give them, a missing table is created and
   * missing columns are added. No column is ever changed or dropped.
   * @default undefined, so the table must exist
   */
  columns?: Record<string, string>;
  /** Returns a record's row, as values by column name. Return nothing to skip the record. It cannot be async. */
  map(record: RecordOf<Run<Source>>, event: Run<Source>): Record<string, unknown> | null | undefined;
  /**
   * The name of the Talonic source, for a second account.
   * @default 'talonic'
   */
  source?: Source;
}

function check({ table, columns = {}, map }: SaveRecordsOptions): string {
  if (typeof map !== 'function') throw new UserError('saveRecords needs "map", a function from a record to a row.');
  if (!z.validate(z.record(z.string(), z.string().min(1)), columns)) {
    throw new UserError("The columns of saveRecords must be SQL types by name, such as { total: 'numeric' }.");
  }
  return required('saveRecords', 'table', table);
}

function mapRecords(event: Run, map: SaveRecordsOptions['map']): MappedRow[] {
  return event.payload.data.records.map((record, row) => {
    const values = map(record, event);
    if (values instanceof Promise) {
      values.catch(() => {});
      throw new PermanentError('The map function of saveRecords cannot be async.');
    }
    if (!values) return { row, values: undefined };
    if (Object.prototype.toString.call(values) !== '[object Object]') {
      throw new PermanentError(`Row ${row}: map must return one object of values by column, or nothing.`);
    }
    return { row, values };
  });
}

async function save(db: Db, name: string, eventId: string, handler: string, rows: MappedRow[]): Promise<void> {
  // Read for each job, since a migration may change the table while we run.
  const table = await describeTable(db, name);
  if (!table) throw new Error(`There is no table ${name}. Create it, or give saveRecords "columns".`);
  const target = { ...table, key: table.key ?? OWN_KEY, eventId, handler };
  if (target.key === OWN_KEY) await claimRun(db, target);
  else target.handler = await savedByOf(db, target);
  await writeRows(db, target, rows);
}

/**
 * A handler of `talonic:run.completed` that writes the run's rows to a table, in the job's transaction. A replay
 * updates the rows in place. If a value does not fit its column exactly, the job fails permanently and writes nothing.
 *
 * @example
 * // handlers/save-invoices.ts
 * export default saveRecords({
 *   table: 'invoices',
 *   columns: { file: 'text', total: 'numeric' },
 *   map: ({ filename, data }) => ({ file: filename, total: data.total_amount }),
 * });
 */
export function saveRecords<const Source extends string = 'talonic'>(
  settings: SaveRecordsOptions<Source>,
): Recipe<RunType<Source>, SaveRecordsOptions<Source>>;
export function saveRecords(settings: SaveRecordsOptions): Recipe<Run['type'], SaveRecordsOptions> {
  const kind = { name: 'saveRecords', takes: ['table', 'columns', 'map', 'source'] } as const;
  return recipe(kind, settings, check, ({ table, columns, map, source = 'talonic', ...options }, tableName) => ({
    ...options,
    on: `${source}:run.completed` as Run['type'],
    async setup(context) {
      if (columns) await createOrExtend(context.db, tableName(), columns);
      await options.setup?.(context);
      const found = await describeTable(context.db, tableName());
      if (found && !found.key && !found.isView) {
        throw new UserError(`The table ${found.name} needs the columns event_id text and "row" int, unique together.`);
      }
    },
    handle: (event, { db, handler }) => save(db, tableName(), event.id, handler, mapRecords(event, map)),
  }));
}
