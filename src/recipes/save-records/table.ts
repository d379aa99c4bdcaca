import pg from 'pg';
import type { Db } from '../../handlers/define.js';
import { UserError } from '../../runtime/user-error.js';

/** A column's type, with domains resolved to what they are made of. */
export interface ColumnType {
  /** As in `pg_type`, such as `int4`. */
  name: string;
  /** As SQL writes it, such as `numeric(12,2)`. */
  sql: string;
  /** The same without a length or precision. An explicit cast to one with them would cut a value short silently. */
  plainSql: string;
  /** For an array, the type of its items. */
  element?: ColumnType;
  /** For a range or multirange, the type of its bounds. */
  bound?: ColumnType;
  /** For a composite type, the types of its fields. */
  fields?: Map<string, ColumnType>;
}

export interface Table {
  /** The table's name as the user wrote it. */
  name: string;
  quoted: string;
  columns: Map<string, ColumnType>;
  /** Each column's type as SQL, with its domain's own name. */
  declaredTypes: Map<string, string>;
  isView: boolean;
  /** The columns that identify a row. With `saved_by` among them, several handlers can share the table. */
  key: string[] | undefined;
}

interface Field {
  name: string;
  type: number;
  modifier: number;
}

interface CatalogType {
  name: string;
  sql: string;
  plainSql: string;
  base: [number, number] | null;
  element: number | null;
  bound: number | null;
  fields: Field[] | null;
}

interface Catalog {
  /** The table's own type. */
  root: number | null;
  isView: boolean;
  keys: string[][] | null;
  moneyScale: number;
  /** By `oid/modifier`. */
  types: Record<string, CatalogType>;
}

const SHARED_KEY = ['event_id', 'row', 'saved_by'];
export const OWN_KEY = ['event_id', 'row'];

export const quote = (table: string): string => table.split('.').map(pg.escapeIdentifier).join('.');

// A table is a composite type, so one walk from that type finds every type that its columns are made of. The answer is
// one text, which no type parser of the app's can change.
const DESCRIBE = `
  with recursive used (type, modifier) as (
    select reltype, -1 from pg_class where oid = to_regclass($1)
    union
    select part.* from used, lateral (select * from pg_type where oid = used.type offset 0) t, lateral (
      select t.typbasetype, t.typtypmod where t.typtype = 'd'
      union all select t.typelem, used.modifier where t.typtype = 'b' and t.typcategory = 'A'
      union all select rngsubtype, -1 from pg_range where t.typtype in ('r', 'm') and t.oid in (rngtypid, rngmultitypid)
      union all select atttypid, atttypmod from pg_attribute where attrelid = t.typrelid and attnum > 0 and not attisdropped
    ) part
  )
  select json_build_object(
    'root', (select reltype::int8 from pg_class where oid = to_regclass($1)),
    'isView', (select relkind = 'v' from pg_class where oid = to_regclass($1)),
    'moneyScale', scale(0::money::numeric),
    'keys', (
      select json_agg(array(select attname from pg_attribute where attrelid = indrelid and attnum = any (indkey[:indnkeyatts - 1])))
      from pg_index where indrelid = to_regclass($1) and indisunique and indisvalid and indpred is null and indexprs is null),
    'types', json_object_agg(type || '/' || modifier, (
      select json_build_object(
        'name', typname, 'sql', format_type(oid, nullif(modifier, -1)), 'plainSql', format_type(oid, -1),
        'base', case when typtype = 'd' then array[typbasetype::int8, typtypmod] end,
        'element', case when typtype = 'b' and typcategory = 'A' then typelem::int8 end,
        'bound', (select rngsubtype::int8 from pg_range where t.oid in (rngtypid, rngmultitypid)),
        'fields', (
          select json_agg(json_build_object('name', attname, 'type', atttypid::int8, 'modifier', atttypmod) order by attnum)
          from pg_attribute where attrelid = typrelid and attnum > 0 and not attisdropped))
      from pg_type t where oid = type)))::text as description
  -- Through an array, so that the planner expects few rows and does not spend time compiling the query.
  from unnest(array(select type from used), array(select modifier from used)) found (type, modifier)`;

function resolve(catalog: Catalog, type: number, modifier: number): ColumnType {
  const { name, sql, plainSql, base, element, bound, fields } = catalog.types[`${type}/${modifier}`] as CatalogType;
  if (base) return resolve(catalog, ...base);
  // As text, money is read by the server's locale, in which "." may separate thousands.
  if (name === 'money') return { name: 'numeric', sql: `numeric(19,${catalog.moneyScale})`, plainSql: 'numeric' };
  const resolveField = (field: Field) => [field.name, resolve(catalog, field.type, field.modifier)] as const;
  return {
    name,
    sql,
    plainSql: name === '_money' ? 'numeric[]' : plainSql,
    ...(element && { element: resolve(catalog, element, modifier) }),
    ...(bound && { bound: resolve(catalog, bound, -1) }),
    ...(fields && { fields: new Map(fields.map(resolveField)) }),
  };
}

/** The table as it is now, if it exists. */
export async function describeTable(db: Db, name: string): Promise<Table | undefined> {
  const quoted = quote(name);
  const { rows } = await db.query(DESCRIBE, [quoted]);
  const catalog: Catalog = JSON.parse(rows[0]?.description);
  const { root, isView, keys, types } = catalog;
  if (!root) return undefined;
  const fields = types[`${root}/-1`]?.fields ?? [];
  return {
    name,
    quoted,
    isView,
    columns: resolve(catalog, root, -1).fields ?? new Map(),
    declaredTypes: new Map(fields.map(({ name, type, modifier }) => [name, types[`${type}/${modifier}`]?.sql ?? ''])),
    key: [OWN_KEY, SHARED_KEY].find((key) => keys?.some((unique) => String(unique.sort()) === String(key))),
  };
}

/** Creates the table, or adds the columns that it lacks. */
export async function createOrExtend(db: Db, name: string, columns: Record<string, string>): Promise<void> {
  const existing = await describeTable(db, name);
  // Even `add column if not exists` waits for the table's readers, and blocks them meanwhile, so ask first.
  const missing = Object.entries(columns)
    .filter(([column]) => !existing?.columns.has(column))
    .map(([column, type]) => {
      if (Buffer.byteLength(column) > 63) throw new UserError(`The column name "${column}" is over 63 bytes long.`);
      return `${pg.escapeIdentifier(column)} ${type}`;
    });
  if (!existing) {
    const all = ['event_id text', '"row" int', ...missing, 'saved_by text', 'primary key (event_id, "row", saved_by)'];
    await db.query(`create table ${quote(name)} (${all})`);
  } else if (missing.length > 0) {
    await db.query(`alter table ${quote(name)} ${missing.map((column) => `add column ${column}`)}`);
  }
}
