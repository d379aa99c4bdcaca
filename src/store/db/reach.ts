import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { messageOf, UserError } from '../../runtime/user-error.js';
import { codeOf } from './database.js';
import { isOutOfConnections } from './pool.js';
import { ServerClient, type ServerConfig } from './server-client.js';
import { readServerFacts, type ServerFacts } from './server-facts.js';
import { allowedSignIns } from './sign-in.js';
import { type Protection, tlsChoices } from './tls.js';
import { type Address, addressesOf, parseDatabaseUrl, type UrlParameters } from './url.js';

const CONNECT_MS = 5_000;
const WAIT_FOR_A_SLOT_MS = 15_000;
const PROTOCOL_VIOLATION = '08P01';
const NO_PG_HBA_ENTRY = '28000';
const PASSED_ON = [
  'application_name',
  'options',
  'sslnegotiation',
  'statement_timeout',
  'lock_timeout',
  'idle_in_transaction_session_timeout',
];

/** A way to the server that has worked once. A process always uses the same route, so its protection never weakens. */
export interface Route {
  config: ServerConfig;
  facts: ServerFacts;
  protection: Protection;
  schema: string | undefined;
  /** Every address that the URL names. `config` has the address that answered. */
  addresses: Address[];
  /** Set when the URL asks for TLS and the server's certificate could not be verified. */
  warning?: string;
}

function configOf(parameters: UrlParameters): ServerConfig {
  const { user, password, dbname, channel_binding, connect_timeout } = parameters;
  return {
    ...Object.fromEntries(PASSED_ON.map((name) => [name, parameters[name]])),
    user,
    password,
    database: dbname,
    enableChannelBinding: channel_binding === 'require' || channel_binding === 'prefer',
    signIns: allowedSignIns(parameters),
    fallback_application_name: 'webhook-inbox',
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
    connectionTimeoutMillis: Math.max(CONNECT_MS, Number(connect_timeout) * 1000 || 0),
  };
}

async function probe(config: ServerConfig): Promise<ServerFacts> {
  for (const endsAt = performance.now() + WAIT_FOR_A_SLOT_MS; ; await sleep(500)) {
    const client = new ServerClient({ ...config, query_timeout: CONNECT_MS });
    try {
      await client.connect();
      return await readServerFacts(client);
    } catch (error) {
      if (!isOutOfConnections(error) || performance.now() > endsAt) throw error;
    } finally {
      void client.end();
    }
  }
}

/** Prisma's `?schema=` goes first in the search path, so that handlers find the app's tables. */
async function probeWithSchema(config: ServerConfig, schema: string | undefined) {
  const facts = await probe(config);
  if (schema === undefined || facts.currentSchema === schema) return { config, facts };
  const path = `${pg.escapeIdentifier(schema)},public`;
  const withPath = { ...config, options: `${config.options ?? ''} -c search_path=${path.replace(/[\s\\]/g, '\\$&')}` };
  const after = await probe(withPath).catch((error) => {
    if (codeOf(error) !== PROTOCOL_VIOLATION) throw error;
  });
  if (after?.searchPath === path) return { config: withPath, facts: after };
  throw new UserError(
    'DATABASE_URL has ?schema=, but the pooler in front of the database does not pass a search path on.\n' +
      `Run: alter role <the role in DATABASE_URL> set search_path = ${path}`,
  );
}

/** Whether a weaker protection could avoid this error. It would not help with a server that is down, or a wrong password. */
function isAboutTls(error: unknown): boolean {
  if (error instanceof pg.DatabaseError) return error.code === NO_PG_HBA_ENTRY;
  return /certificate|\bSSL\b/i.test(messageOf(error));
}

function adviceOn(error: unknown): string {
  if (isOutOfConnections(error)) return 'Lower DATABASE_POOL_SIZE on the other replicas, or raise the limit.';
  if (/certificate/i.test(messageOf(error))) return 'For a private CA, add sslrootcert=/path/ca.crt to DATABASE_URL.';
  return 'Check DATABASE_URL and that the server is up.';
}

async function reachAddress(parameters: UrlParameters, { host, port }: Address): Promise<Omit<Route, 'addresses'>> {
  const { schema } = parameters;
  const choices = tlsChoices(parameters);
  const failures: unknown[] = [];
  for (const { protection, ssl } of choices) {
    try {
      const route = {
        ...(await probeWithSchema({ ...configOf(parameters), host, port, ssl }, schema)),
        protection,
        schema,
      };
      if (failures.length === 0 || choices[0]?.protection !== 'verified') return route;
      const warning =
        `The database's identity is not verified (${messageOf(failures[0])}). Its sslmode allows that, as in psql, ` +
        `so the connection is ${protection === 'plain text' ? 'in plain text' : 'only encrypted'}. ` +
        'To have it verified, put sslmode=verify-full&sslrootcert=/path/ca.crt in DATABASE_URL.';
      return { ...route, warning };
    } catch (error) {
      if (error instanceof UserError) throw error;
      failures.push(error);
      if (!isAboutTls(error)) break;
    }
  }
  // The server's first error tells the cause. A later error may only say that plain text is not allowed.
  const cause = failures.find((error) => error instanceof pg.DatabaseError) ?? failures.at(-1);
  throw new UserError(`Cannot use the database: ${messageOf(cause)}\n${adviceOn(cause)}`);
}

/** Of several hosts, it takes the first that can be written to. */
export async function reachServer(url: string): Promise<Route> {
  const parameters = parseDatabaseUrl(url);
  const addresses = addressesOf(parameters);
  let failure: unknown;
  for (const address of addresses) {
    try {
      const route = await reachAddress(parameters, address);
      if (addresses.length === 1 || !route.facts.readOnly) return { ...route, addresses };
      failure ??= new UserError('Cannot use the database: no host in DATABASE_URL is a primary that answers.');
    } catch (error) {
      failure ??= error;
    }
  }
  throw failure;
}
