// Each build installs the functions of sql/ under names that end in a hash of them all, so builds can run side by side.
import type pg from 'pg';
import { FUNCTION_SET, FUNCTIONS, fn } from '../../generated/sql.js';
import { exclusively, type Sql } from './database.js';

const UNUSED_SECONDS = 3_600;
const NAMES = Object.values(fn).map((name) => name.replace('webhook_inbox.', ''));

/** Records that this build's set is in use. Resolves to whether all of it is installed. */
async function markUsed(sql: Sql): Promise<boolean> {
  const { rowCount } = await sql.query(
    `update webhook_inbox.function_sets set used_at = now()
     where hash = $1 and cardinality($2::name[]) = (
       select count(distinct proname) from pg_proc
       where proname = any ($2) and pronamespace = 'webhook_inbox'::regnamespace)`,
    [FUNCTION_SET, NAMES],
  );
  return Boolean(rowCount);
}

async function dropSet(sql: Sql, hash: string): Promise<void> {
  const { rows } = await sql.query(
    `select string_agg(oid::regprocedure::text, ', ') as list from pg_proc
     where pronamespace = 'webhook_inbox'::regnamespace and right(proname, length($1)) = $1`,
    [`_${hash}`],
  );
  // In one statement, since they may depend on each other.
  if (rows[0].list) await sql.query(`drop routine ${rows[0].list}`);
}

export async function installFunctions(pool: pg.Pool): Promise<void> {
  if (await markUsed(pool)) return;
  await exclusively(pool, 'functions', async (sql) => {
    if (await markUsed(sql)) return;
    await dropSet(sql, FUNCTION_SET);
    await sql.query(FUNCTIONS.join('\n'));
    await sql.query(
      'insert into webhook_inbox.function_sets (hash) values ($1) on conflict (hash) do update set used_at = now()',
      [FUNCTION_SET],
    );
  });
}

/** One heartbeat: keeps this build's set installed, and drops those that no process has used for an hour. */
export async function renewFunctions(pool: pg.Pool): Promise<void> {
  await installFunctions(pool);
  const unused = 'from webhook_inbox.function_sets where used_at < now() - make_interval(secs => $1)';
  if (!(await pool.query(`select ${unused}`, [UNUSED_SECONDS])).rowCount) return;
  await exclusively(pool, 'functions', async (sql) => {
    const { rows } = await sql.query(`delete ${unused} returning hash`, [UNUSED_SECONDS]);
    for (const { hash } of rows) await dropSet(sql, hash);
  });
}
