import { readdirSync, readFileSync } from 'node:fs';
import { messageOf, UserError } from '../user-error.js';
import { type Database, exclusively, type Sql } from './database.js';

const FOLDER = new URL('../../migrations/', import.meta.url);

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
  const files = readdirSync(FOLDER).sort();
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

async function apply(sql: Sql): Promise<string[]> {
  const pending = await pendingMigrations(sql);
  // IF NOT EXISTS would still need the right to create schemas, which a role that was given this one may lack.
  const schemas = await sql.query(`select from pg_namespace where nspname = 'webhook_inbox'`);
  if (!schemas.rowCount) await sql.query('create schema webhook_inbox');
  await sql.query(
    'create table if not exists webhook_inbox.migrations (version int primary key, applied_at timestamptz not null default now())',
  );
  for (const file of pending) {
    await sql.query(readFileSync(new URL(file, FOLDER), 'utf8'));
    await sql.query('insert into webhook_inbox.migrations (version) values ($1)', [versionOf(file)]);
  }
  return pending;
}

/** Applies all that is pending or nothing, and returns the names of what it applied. */
export async function migrate(database: Database): Promise<string[]> {
  try {
    // The handlers' pool is the one with no limit on a statement's time.
    if ((await pendingMigrations(database.handlers)).length === 0) return [];
    return await exclusively(database.handlers, 'migrate', apply);
  } catch (error) {
    if (error instanceof UserError) throw error;
    throw new UserError(
      `Cannot migrate the database: ${messageOf(error)}\n` +
        'The role in DATABASE_URL must own the schema webhook_inbox, or be allowed to create it.',
    );
  }
}
