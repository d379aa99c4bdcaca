import { inspect } from 'node:util';
import pg from 'pg';
import type { Db } from '../../handlers/define.js';
import { PermanentError } from '../../handlers/errors.js';
import { suggest } from '../../runtime/user-error.js';
import { Misfit } from './misfit.js';
import type { ColumnType, Table } from './table.js';
import { toText } from './values.js';

export interface MappedRow {
  /** The record's place in the run, from 0. */
  row: number;
  /** Nothing for a record that `map` skipped. */
  values: Record<string, unknown> | undefined;
}

/** The rows of one event and handler. */
export interface Target extends Table {
  key: string[];
  eventId: string;
  handler: string;
}

/** Rows that set the same columns, and so can share a statement. */
interface Batch {
  columns: [string, ColumnType][];
  rows: { row: number; texts: (string | null)[] }[];
}

const ROWS_PER_STATEMENT = 10_000;
const { escapeIdentifier: id } = pg;

/** Bad data, a null where none may be, or a failed check. Another attempt would fail in the same way. */
const blamesAValue = (error: unknown) => /^(22|23502|23514)/.test((error as pg.DatabaseError).code ?? '');

function shown(value: unknown): string {
  const text = typeof value === 'string' ? JSON.stringify(value) : inspect(value, { depth: 1, breakLength: Infinity });
  return text.length > 100 ? `${text.slice(0, 100)}…` : text;
}

function misfitError(table: Table, row: number, column: string | undefined, why: string, options?: ErrorOptions) {
  const type = table.declaredTypes.get(column ?? '');
  const place = `Row ${row}${column ? `, column "${column}" (${type})` : ''} of ${table.name}`;
  return new PermanentError(`${place}: ${why}. No row was written. Fix map or the table, then replay.`, options);
}

function columnOf(target: Target, name: string): [string, ColumnType] {
  if (target.key.includes(name)) {
    throw new PermanentError(`map returned "${name}", which saveRecords sets itself. Give your column another name.`);
  }
  const type = target.columns.get(name);
  if (type) return [name, type];
  const hint = suggest(name, [...target.columns.keys()]) || ' Add it to "columns", or to the table.';
  throw new Error(`map returned "${name}", which is not a column of ${target.name}.${hint}`);
}

function toBatches(target: Target, rows: MappedRow[]): Batch[] {
  const batches = new Map<string, Batch>();
  for (const { row, values } of rows) {
    if (!values) continue;
    const names = Object.keys(values).filter((name) => values[name] !== undefined);
    const shape = JSON.stringify(names);
    const batch = batches.get(shape) ?? { columns: names.map((name) => columnOf(target, name)), rows: [] };
    batches.set(shape, batch);
    const texts = batch.columns.map(([name, type]) => {
      try {
        return toText(values[name], type);
      } catch (error) {
        if (!(error instanceof Misfit)) throw error;
        throw misfitError(target, row, name, `the value ${shown(values[name])} ${error.message}`);
      }
    });
    batch.rows.push({ row, texts });
  }
  return [...batches.values()];
}

function upsert(db: Db, { quoted, key, eventId, handler }: Target, { columns, rows }: Batch) {
  const names = columns.map(([name]) => id(name));
  const arrays = columns.map((_column, n) => `, $${n + 4}::text[]`).join('');
  const given = ['row', ...columns.map((_column, n) => `c${n}`)];
  // The subqueries name their columns as the key does. If the key has no `saved_by`, that column is not selected.
  const selected = [...key.map(id), ...columns.map(([, { plainSql }], n) => `c${n}::${plainSql}`)];
  return db.query(
    `insert into ${quoted} as target (${[...key.map(id), ...names]})
     select ${selected} from (select $1::text as event_id, $2::text as saved_by) run, unnest($3::int[]${arrays}) given (${given.map(id)})
     on conflict (${key.map(id)}) do ${names.length > 0 ? `update set ${names.map((name) => `${name} = excluded.${name}`)}` : 'nothing'}`,
    [eventId, handler, rows.map(({ row }) => row), ...columns.map((_column, n) => rows.map(({ texts }) => texts[n]))],
  );
}

/** Whether Postgres refuses a value in this statement, whose work is undone either way. */
async function isRefused(db: Db, statement: () => Promise<unknown>): Promise<boolean> {
  await db.query('rollback to savepoint save_records');
  return statement().then(
    () => false,
    (error) => blamesAValue(error) || Promise.reject(error),
  );
}

/** Postgres's errors name no row, and seldom a column. So this finds the row by binary search, and then the column. */
async function locate(db: Db, target: Target, { columns, rows }: Batch, cause: pg.DatabaseError): Promise<Error> {
  let suspects = rows;
  while (suspects.length > 1) {
    const first = suspects.slice(0, suspects.length / 2);
    const inFirst = await isRefused(db, () => upsert(db, target, { columns, rows: first }));
    suspects = inFirst ? first : suspects.slice(first.length);
  }
  const [{ row, texts }] = suspects as [Batch['rows'][number]];
  for (const [n, [name]] of columns.entries()) {
    // Unlike a cast, this reads the text as an insert would, with the column's length and its domain's checks.
    const probe = () =>
      db.query(`select from json_to_record($1) as probe (value ${target.declaredTypes.get(name)})`, [
        JSON.stringify({ value: texts[n] }),
      ]);
    if (await isRefused(db, probe))
      return misfitError(target, row, name, `Postgres refuses ${shown(texts[n])}`, { cause });
  }
  return misfitError(target, row, cause.column, 'it breaks a constraint', { cause });
}

/** Inserts or updates the rows. A column that a row does not set gets its default on insert, and is kept on update. */
export async function writeRows(db: Db, target: Target, rows: MappedRow[]): Promise<void> {
  const batches = toBatches(target, rows);
  const { quoted, key, eventId, handler } = target;
  const isShared = key.includes('saved_by');
  // An earlier run of this job may have kept a record that `map` now skips.
  const skipped = rows.filter(({ values }) => !values).map(({ row }) => row);
  if (skipped.length > 0) {
    await db.query(
      `delete from ${quoted} where event_id = $1 and "row" = any ($2) ${isShared ? 'and saved_by = $3' : ''}`,
      [eventId, skipped, ...(isShared ? [handler] : [])],
    );
  }
  await db.query('savepoint save_records');
  for (const { columns, rows } of batches) {
    for (let from = 0; from < rows.length; from += ROWS_PER_STATEMENT) {
      const batch = { columns, rows: rows.slice(from, from + ROWS_PER_STATEMENT) };
      await upsert(db, target, batch).catch(async (error) => {
        throw blamesAValue(error) ? await locate(db, target, batch, error) : error;
      });
    }
  }
}
