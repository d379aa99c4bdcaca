import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { MIGRATIONS } from '../../generated/sql.js';
import { messageOf, UserError } from '../../runtime/user-error.js';
import { codeOf, type Database, exclusively, LOCK_PAUSE_MS, type Sql, whenLockIsFree } from './database.js';
import { renewFunctions } from './functions.js';
import { type IndexStep, indexOf, type Migration, parseMigrations, planIndex } from './migration-steps.js';

// While a step waits for a lock, every query on that table waits behind it. So it soon gives way, and pauses.
const LOCK_WAIT_MS = 200;
// Other processes leave the migration to the process that took the last step, unless that process has been silent for
// this long. An advisory lock cannot do this: it would have to span transactions, which PgBouncer does not allow.
const TURN_SECONDS = 5;
const REPORT_EVERY_MS = 10_000;
const NO_PRIVILEGE = '42501';

const WAITS = {
  lock: 'A migration waits for a table that another session has locked, such as pg_dump. Running replicas carry on.',
  turn: 'Another process is migrating the database.',
};

type Progress = { finished?: string; wait?: keyof typeof WAITS; build?: IndexStep; upToDate?: true };

async function hasTable(sql: Sql, name: string): Promise<boolean> {
  const tables = await sql.query(`select from pg_tables where schemaname = 'webhook_inbox' and tablename = $1`, [name]);
  return Boolean(tables.rowCount);
}

async function pendingOf(sql: Sql, migrations: Migration[]): Promise<Migration[]> {
  const read = async (table: string) =>
    (await hasTable(sql, table)) ? (await sql.query(`select * from webhook_inbox.${table}`)).rows : [];
  const applied: number[] = (await read('migrations')).map(({ version }) => version);
  const begun = new Map<number, boolean>((await read('migration_progress')).map((row) => [row.version, row.breaking]));
  const known = migrations.map(({ version }) => version);
  const breaking = [...applied, ...begun.keys()].find((each) => !known.includes(each) && begun.get(each) !== false);
  if (breaking !== undefined) {
    throw new UserError(
      `The database's schema is at version ${breaking}, but this build of webhook-inbox is older and knows only ${Math.max(...known)}.\n` +
        'That migration is one that older builds cannot run on. Upgrade webhook-inbox.',
    );
  }
  return migrations.filter(({ version }) => !applied.includes(version));
}

export async function pendingMigrations(sql: Sql): Promise<string[]> {
  return (await pendingOf(sql, parseMigrations(MIGRATIONS))).map(({ file }) => file);
}

async function createBookkeeping(sql: Sql): Promise<void> {
  // IF NOT EXISTS would still need the right to create schemas, which a role that was given this one may lack.
  const schemas = await sql.query(`select from pg_namespace where nspname = 'webhook_inbox'`);
  if (!schemas.rowCount) await sql.query('create schema webhook_inbox');
  await sql.query(
    `create table if not exists webhook_inbox.migrations (
       version int primary key, applied_at timestamptz not null default now());
     create table if not exists webhook_inbox.migration_progress (
       version int primary key, breaking boolean not null, steps_done int not null,
       process uuid not null, stepped_at timestamptz not null)`,
  );
}

async function takeStep(sql: Sql, migrations: Migration[], process: string, embedded: boolean): Promise<Progress> {
  await sql.query(`set local lock_timeout = ${LOCK_WAIT_MS}; set local statement_timeout = 0`);
  await createBookkeeping(sql);
  const [migration] = await pendingOf(sql, migrations);
  if (!migration) return { upToDate: true };
  const { file, version, breaking, steps } = migration;
  const { rows } = await sql.query(
    `select coalesce(max(steps_done) filter (where version = $1), 0) as done,
       bool_or(process <> $2 and stepped_at > clock_timestamp() - make_interval(secs => $3)) as taken
     from webhook_inbox.migration_progress`,
    [version, process, TURN_SECONDS],
  );
  const { done, taken } = rows[0];
  if (taken && !embedded) return { wait: 'turn' };

  const step = steps[done] ?? '';
  const index = indexOf(step);
  const plan = index ? await planIndex(sql, index, embedded) : { statements: [step], isWhole: true };
  if (!plan) return { wait: 'turn' };
  const stepsDone = plan.isWhole ? done + 1 : done;
  const isLast = stepsDone === steps.length;
  // A step's locks can stop intake on every replica. So the commit goes in the same message, and the server releases
  // the locks even if this process freezes.
  await sql.query(
    [
      ...plan.statements,
      `insert into webhook_inbox.migration_progress values (${version}, ${breaking}, ${stepsDone}, '${process}', clock_timestamp())
       on conflict (version) do update set steps_done = excluded.steps_done, process = excluded.process, stepped_at = excluded.stepped_at`,
      ...(isLast ? [`insert into webhook_inbox.migrations (version) values (${version})`] : []),
      'commit and chain',
    ].join('\n;'),
  );
  if (!plan.isWhole) return { build: index };
  return isLast ? { finished: file } : {};
}

async function applyPending(database: Database, migrations: Migration[], report: (news: string) => void) {
  // The handlers' pool is the one with no limit on a statement's time.
  const pool = database.handlers;
  const process = randomUUID();
  const applied: string[] = [];
  if ((await pendingOf(pool, migrations)).length === 0) return applied;
  let reportAt = performance.now() + 2 * LOCK_PAUSE_MS;
  function reportWait(news: string): void {
    if (performance.now() < reportAt) return;
    report(news);
    reportAt = performance.now() + REPORT_EVERY_MS;
  }
  async function step(): Promise<Progress> {
    const progress = await exclusively(pool, 'migrate', (sql) => takeStep(sql, migrations, process, database.embedded));
    if (progress.build) {
      report(`Building the index ${progress.build.name}, which first waits for older transactions to end.`);
      await pool.query(progress.build.concurrently);
    }
    return progress;
  }
  for (;;) {
    const progress = await whenLockIsFree(step, () => reportWait(WAITS.lock));
    if (progress.upToDate) return applied;
    if (progress.finished) applied.push(progress.finished);
    if (!progress.wait) continue;
    reportWait(WAITS[progress.wait]);
    await sleep(LOCK_PAUSE_MS);
  }
}

/**
 * Applies what is pending and installs this build's functions. Returns the migrations that this call finished.
 * `report` is told why it takes long.
 */
export async function migrate(
  database: Database,
  report: (news: string) => void = () => {},
  files: Readonly<Record<string, string>> = MIGRATIONS,
): Promise<string[]> {
  try {
    const applied = await applyPending(database, parseMigrations(files), report);
    await renewFunctions(database.handlers);
    return applied;
  } catch (error) {
    if (error instanceof UserError) throw error;
    const advice =
      codeOf(error) === NO_PRIVILEGE
        ? 'The role in DATABASE_URL must own the schema webhook_inbox, or be allowed to create it.'
        : 'The steps that finished are kept, and the next start goes on from there.';
    throw new UserError(`Cannot migrate the database: ${messageOf(error)}\n${advice}`);
  }
}
