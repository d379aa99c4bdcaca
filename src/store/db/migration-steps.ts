// A migration is a list of steps, parted by lines that read `-- step`. Each commits by itself, so it holds its locks
// briefly, and a later step can use an enum value that an earlier one added.
import type { Sql } from './database.js';

export interface Migration {
  file: string;
  version: number;
  /** It has a line `-- breaking`: builds that do not know it refuse to start. */
  breaking: boolean;
  steps: string[];
}

/** A step that is one `create index concurrently`. */
export interface IndexStep {
  name: string;
  table: string;
  concurrently: string;
  blocking: string;
}

const INDEX = /^create\s+(?:unique\s+)?index\s+concurrently\s+(?:if\s+not\s+exists\s+)?(\w+)\s+on\s+([\w.]+)/i;
// A concurrent build first waits for every older transaction. On a table this small, a plain build is quicker.
const SMALL_TABLE_BYTES = 1024 * 1024;

export function parseMigrations(files: Readonly<Record<string, string>>): Migration[] {
  return Object.entries(files).map(([file, text]) => ({
    file,
    version: Number.parseInt(file, 10),
    breaking: /^-- breaking\s*$/m.test(text),
    steps: text.split(/^-- step\s*$/m),
  }));
}

const tagOf = (name: string) => `/* webhook_inbox.${name} */`;

export function indexOf(step: string): IndexStep | undefined {
  const statement = step.replace(/^(\s*--.*\n)*\s*/, '');
  const [, name, table] = INDEX.exec(statement) ?? [];
  if (!name || !table) return undefined;
  const blocking = statement.replace(/\s+concurrently/i, '');
  return { name, table, blocking, concurrently: `${tagOf(name)} ${statement}` };
}

/**
 * The statements of an index step that can run in a transaction. Unless they are the whole step, a concurrent build must
 * follow. Returns nothing while the server is building the index.
 */
export async function planIndex(
  sql: Sql,
  index: IndexStep,
  embedded: boolean,
): Promise<{ statements: string[]; isWhole: boolean } | undefined> {
  // The server goes on with a build whose process was killed.
  const building = await sql.query(
    `select from pg_stat_activity where datname = current_database() and state = 'active' and starts_with(query, $1)`,
    [tagOf(index.name)],
  );
  if (building.rowCount) return undefined;
  const { rows } = await sql.query(
    `select (select indisvalid from pg_index where indexrelid = to_regclass($1)) as valid,
       pg_relation_size($2) < $3 as small`,
    [`webhook_inbox.${index.name}`, index.table, SMALL_TABLE_BYTES],
  );
  const { valid, small } = rows[0];
  if (valid) return { statements: [], isWhole: true };
  // A concurrent build that failed leaves its index behind, unusable.
  const statements = valid === false ? [`drop index webhook_inbox.${index.name}`] : [];
  return small || embedded
    ? { statements: [...statements, index.blocking], isWhole: true }
    : { statements, isWhole: false };
}
