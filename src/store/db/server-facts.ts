import { UserError } from '../../runtime/user-error.js';
import type { ServerClient } from './server-client.js';

export interface ServerFacts {
  version: number;
  encoding: string;
  isolation: string;
  readOnly: boolean;
  fsync: boolean;
  mayMigrate: boolean;
  searchPath: string;
  currentSchema: string | null;
  /** The most connections that this role can have to this database, and which setting says so. */
  connectionLimit: number;
  limitedBy: string;
  /** The connection goes through PgBouncer or a similar proxy, which may have far fewer connections than the server. */
  pooled: boolean;
}

export async function readServerFacts(client: ServerClient): Promise<ServerFacts> {
  const { rows } = await client.query(
    `select current_setting('server_version_num')::int / 10000 as version, current_setting('server_encoding') as encoding,
       current_setting('transaction_read_only')::boolean as "readOnly", current_setting('fsync')::boolean as fsync,
       current_setting('default_transaction_isolation') as isolation,
       current_setting('search_path') as "searchPath", current_schema() as "currentSchema",
       coalesce((select has_schema_privilege(oid, 'create') from pg_namespace where nspname = 'webhook_inbox'),
         has_database_privilege(current_database(), 'create')) as "mayMigrate",
       pg_backend_pid() as pid, limits.*
     from pg_roles r, pg_database d, lateral (values
       (current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
          - coalesce(current_setting('reserved_connections', true)::int, 0), 'max_connections, less the reserved ones'),
       (case when not r.rolsuper then r.rolconnlimit end, 'the role''s connection limit'),
       (case when not r.rolsuper then d.datconnlimit end, 'the database''s connection limit')
     ) limits ("connectionLimit", "limitedBy")
     where r.rolname = session_user and d.datname = current_database() and "connectionLimit" >= 0
     order by "connectionLimit" limit 1`,
  );
  const { pid, ...facts } = rows[0];
  // A pooler makes up the process id that it gives to a new client, because the client has no server process of its own.
  return { ...facts, pooled: pid !== client.processID };
}

export function checkServer({ version, encoding, isolation }: ServerFacts): void {
  if (isolation !== 'read committed') {
    throw new UserError(
      `This database's transactions default to ${isolation}. At that level, a job cannot commit after its lease is renewed.\n` +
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
