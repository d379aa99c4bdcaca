import { FUNCTION_SET, FUNCTIONS, MIGRATIONS } from '../../generated/sql.js';
import { messageOf, UserError } from '../../runtime/user-error.js';
import { type Database, exclusively, type Sql } from './database.js';

const versionOf = (file: string) => Number.parseInt(file, 10);

async function appliedVersion(sql: Sql): Promise<number> {
  const tables = await sql.query(
    `select from pg_tables where schemaname = 'webhook_inbox' and tablename = 'migrations'`,
  );
  if (!tables.rowCount) return 0;
  const { rows } = await sql.query('select max(version) as version from webhook_inbox.migrations');
  return rows[0].version;
}

export async function pendingMigrations(sql: Sql): Promise<string[]> {
  const files = Object.keys(MIGRATIONS);
  const known = Math.max(...files.map(versionOf));
  const applied = await appliedVersion(sql);
  if (applied > known) {
    throw new UserError(
      `The database's schema is at version ${applied}, but this build of webhook-inbox is older and knows only ${known}.\n` +
        'Upgrade webhook-inbox.',
    );
  }
  return files.filter((file) => versionOf(file) > applied);
}

async function hasFunctions(sql: Sql): Promise<boolean> {
  const { rowCount } = await sql.query(
    `select from pg_proc where pronamespace = 'webhook_inbox'::regnamespace and proname like '%' || $1 limit 1`,
    [FUNCTION_SET],
  );
  return Boolean(rowCount);
}

async function apply(sql: Sql): Promise<string[]> {
  const pending = await pendingMigrations(sql);
  // IF NOT EXISTS would still need the right to create schemas, which a role that was given this one may lack.
  const schemas = await sql.query(`select from pg_namespace where nspname = 'webhook_inbox'`);
  if (!schemas.rowCount) await sql.query('create schema webhook_inbox');
  await sql.query(
    'create table if not exists webhook_inbox.migrations (version int primary key, applied_at timestamptz not null default now())',
  );
  for (const file of pending) {
    await sql.query(MIGRATIONS[file as keyof typeof MIGRATIONS]);
    await sql.query('insert into webhook_inbox.migrations (version) values ($1)', [versionOf(file)]);
  }
  if (!(await hasFunctions(sql))) await sql.query(FUNCTIONS.join('\n'));
  return pending;
}

/** Applies all that is pending or nothing, and returns the names of what it applied. */
export async function migrate(database: Database): Promise<string[]> {
  try {
    // The handlers' pool is the one with no limit on a statement's time.
    if ((await pendingMigrations(database.handlers)).length === 0 && (await hasFunctions(database.handlers))) return [];
    return await exclusively(database.handlers, 'migrate', apply);
  } catch (error) {
    if (error instanceof UserError) throw error;
    throw new UserError(
      `Cannot migrate the database: ${messageOf(error)}\n` +
        'The role in DATABASE_URL must own the schema webhook_inbox, or be allowed to create it.',
    );
  }
}
