// Each build installs the functions of sql/ under names that end in a hash of them all, so builds can run side by side.
import { FUNCTION_SET, FUNCTIONS, fn } from '../../generated/sql.js';
import { exclusively, type Pool, type Sql } from './database.js';

const NAMES = Object.values(fn).map((name) => name.replace('webhook_inbox.', ''));

const UNUSED = `from webhook_inbox.function_sets where hash <> '${FUNCTION_SET}' and used_at < now() - interval '1 hour'`;

/** Records that this build's set is in use. Says whether the whole set is installed, and whether another set is unused. */
async function markUsed(sql: Sql): Promise<{ isInstalled: boolean; hasUnused: boolean }> {
  const { rows } = await sql.query(
    `with marked as (
       update webhook_inbox.function_sets set used_at = now()
       where hash = $1 and cardinality($2::name[]) = (
         select count(distinct proname) from pg_proc
         where proname = any ($2) and pronamespace = 'webhook_inbox'::regnamespace)
       returning hash
     )
     select exists (table marked) as "isInstalled", exists (select ${UNUSED}) as "hasUnused"`,
    [FUNCTION_SET, NAMES],
  );
  return rows[0];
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

/** Installs this build's set if any of it is missing, and drops the sets that no process has used for an hour. */
export async function renewFunctions(pool: Pool): Promise<void> {
  const { isInstalled, hasUnused } = await markUsed(pool);
  if (isInstalled && !hasUnused) return;
  await exclusively(pool, 'functions', async (sql) => {
    if (!(await markUsed(sql)).isInstalled) {
      await dropSet(sql, FUNCTION_SET);
      await sql.query(FUNCTIONS.join('\n'));
      await sql.query(
        'insert into webhook_inbox.function_sets (hash) values ($1) on conflict (hash) do update set used_at = now()',
        [FUNCTION_SET],
      );
    }
    const { rows } = await sql.query(`delete ${UNUSED} returning hash`);
    for (const { hash } of rows) await dropSet(sql, hash);
  });
}
