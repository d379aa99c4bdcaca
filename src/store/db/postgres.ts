import type pg from 'pg';
import { within } from '../../runtime/async.js';
import { messageOf, UserError } from '../../runtime/user-error.js';
import { createPool, type Database, type Sql } from './database.js';

const CONNECT_MS = 5_000;
// A silent server never fails a query by itself. Above the 5 s after which our SQL functions stop waiting for a lock.
const PROMPT_QUERY_MS = 6_000;
const QUEUE_QUERY_MS = 15_000;
const ADMIN_QUERY_MS = 60_000;

/** Splits `size` connections among the duties. In a small pool, those with a share of 0 use the queue's. */
function sharesOf(size: number) {
  if (size >= 12) return { intake: 3, leases: 1, queue: 3, admin: 1, handlers: size - 8 };
  if (size >= 8) return { intake: 2, leases: 1, queue: 2, admin: 0, handlers: size - 5 };
  return { intake: 1, leases: 0, queue: 1, admin: 0, handlers: size - 2 };
}

export async function openPostgres(url: string, size: number): Promise<Database> {
  const pools: pg.Pool[] = [];
  const pool = (max: number, query_timeout?: number) => {
    const created = createPool({
      connectionString: url,
      fallback_application_name: 'webhook-inbox',
      keepAlive: true,
      keepAliveInitialDelayMillis: 10_000,
      connectionTimeoutMillis: Math.max(CONNECT_MS, (query_timeout ?? 0) / 2),
      max,
      query_timeout,
    });
    pools.push(created);
    return created;
  };
  const shares = sharesOf(size);
  const queue = pool(shares.queue, QUEUE_QUERY_MS);
  const database: Database = {
    embedded: false,
    intake: pool(shares.intake, PROMPT_QUERY_MS),
    leases: shares.leases ? pool(shares.leases, PROMPT_QUERY_MS) : queue,
    queue,
    admin: shares.admin ? pool(shares.admin, ADMIN_QUERY_MS) : queue,
    handlers: pool(shares.handlers),
    async close() {
      await within(1_000, Promise.all(pools.map((each) => each.end())));
    },
  };
  try {
    checkServer(await readServerFacts(database.intake));
  } catch (error) {
    await database.close();
    if (error instanceof UserError) throw error;
    throw new UserError(
      `Cannot use the database: ${messageOf(error)}\n` +
        'Check DATABASE_URL and that the server is up. For a private CA, add ?sslmode=verify-full&sslrootcert=/path/ca.pem.',
    );
  }
  return database;
}

export interface ServerFacts {
  version: number;
  encoding: string;
  isolation: string;
  readOnly: boolean;
  fsync: boolean;
  maxConnections: number;
  mayMigrate: boolean;
}

export async function readServerFacts(sql: Sql): Promise<ServerFacts> {
  const { rows } = await sql.query(
    `select current_setting('server_version_num')::int / 10000 as version, current_setting('server_encoding') as encoding,
       current_setting('transaction_read_only')::boolean as "readOnly", current_setting('fsync')::boolean as fsync,
       current_setting('default_transaction_isolation') as isolation, current_setting('max_connections')::int as "maxConnections",
       coalesce((select has_schema_privilege(oid, 'create') from pg_namespace where nspname = 'webhook_inbox'),
         has_database_privilege(current_database(), 'create')) as "mayMigrate"`,
  );
  return rows[0];
}

function checkServer({ version, encoding, isolation }: ServerFacts): void {
  if (isolation !== 'read committed') {
    throw new UserError(
      `Transactions here default to ${isolation}, under which a job cannot commit once its lease was renewed.\n` +
        "Run: alter role <the role in DATABASE_URL> set default_transaction_isolation = 'read committed'",
    );
  }
  if (version < 14) throw new UserError(`The server is Postgres ${version}. Upgrade it to 14 or later.`);
  if (encoding !== 'UTF8' && encoding !== 'SQL_ASCII') {
    throw new UserError(
      `The database's encoding is ${encoding}, which cannot hold all text. Create one with ENCODING 'UTF8'.`,
    );
  }
}
