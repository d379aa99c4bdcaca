// Reads DATABASE_URL as libpq does, so that it means here what it means to psql and pg_dump. pg's own reading differs.
import { existsSync } from 'node:fs';
import { suggest, UserError } from '../../runtime/user-error.js';

export type UrlParameters = Partial<Record<string, string>>;

const LIBPQ =
  `host hostaddr port dbname user password options application_name fallback_application_name connect_timeout
  client_encoding keepalives keepalives_idle keepalives_interval keepalives_count tcp_user_timeout target_session_attrs
  load_balance_hosts gssencmode channel_binding ssl sslmode sslnegotiation sslrootcert sslcert sslkey sslpassword sslcrl
  sslsni sslcompression ssl_min_protocol_version ssl_max_protocol_version`.split(/\s+/);
/** Those of pg, Prisma and Supabase, which psql refuses. */
export const NOT_LIBPQ =
  `statement_timeout lock_timeout idle_in_transaction_session_timeout query_timeout uselibpqcompat
  schema pgbouncer connection_limit pool_timeout socket_timeout statement_cache_size supa`.split(/\s+/);
const KNOWN = [...LIBPQ, ...NOT_LIBPQ];

const FROM_ENVIRONMENT = {
  host: 'PGHOST',
  port: 'PGPORT',
  options: 'PGOPTIONS',
  sslmode: 'PGSSLMODE',
  sslrootcert: 'PGSSLROOTCERT',
  sslcert: 'PGSSLCERT',
  sslkey: 'PGSSLKEY',
  channel_binding: 'PGCHANNELBINDING',
};
const SOCKET_FOLDERS = ['/var/run/postgresql', '/tmp'];
const PARTS =
  /^postgres(?:ql)?:\/\/(?:(?<user>[^:/]*)(?::(?<password>[^/]*))?@)?(?<address>[^/?]*)(?:\/(?<dbname>[^?]*))?(?:\?(?<query>.*))?$/s;
const ADDRESS = /^(?:\[(?<ipv6>[^\]]*)\]|(?<host>[^:]*))(?::(?<port>\d*))?$/;

const decode = (text: string) =>
  text.replace(/(?:%[\da-f]{2})+/gi, (run) => Buffer.from(run.replaceAll('%', ''), 'hex').toString());

function refuse(problem: string): never {
  throw new UserError(`DATABASE_URL ${problem}`);
}

function readQuery(query: string): UrlParameters {
  const pairs = query.split('&').filter(Boolean);
  return Object.fromEntries(
    pairs.map((pair) => {
      const [name = '', ...rest] = pair.split('=');
      // A misspelt sslmode must not pass for none.
      if (!KNOWN.includes(name)) {
        const shown = /^\w{1,40}$/.test(name) ? ` "${name}"` : '';
        refuse(`has a parameter${shown} that the inbox does not know.${suggest(name, KNOWN) || ' Remove it.'}`);
      }
      const value = rest.join('=');
      return [name, decode(name === 'options' ? value.replaceAll('+', ' ') : value)];
    }),
  );
}

/** Several hosts become two lists with commas, as in the parameters `host` and `port`. */
function readAddresses(text: string): UrlParameters {
  const addresses = text
    .split(',')
    .map((each) => ADDRESS.exec(each)?.groups ?? refuse('has no valid host and port. In a password, write / as %2F.'));
  return {
    host: addresses.map(({ ipv6, host }) => ipv6 ?? host).join(),
    port: addresses.some(({ port }) => port) ? addresses.map(({ port }) => port).join() : undefined,
  };
}

/** By libpq's names. What neither the URL nor its PG… variable gives is left out. */
export function parseDatabaseUrl(url: string): UrlParameters {
  const parts = PARTS.exec(url)?.groups ?? refuse('must start with postgres://');
  const { user, password, dbname, address = '', query = '' } = parts;
  const inPlace = { user, password, dbname, ...readAddresses(address) };
  const entries = [
    ...Object.entries(FROM_ENVIRONMENT).map(([name, variable]) => [name, process.env[variable]]),
    ...Object.entries(inPlace).map(([name, text]) => [name, decode(text ?? '')]),
    ...Object.entries(readQuery(query)),
  ];
  const parameters: UrlParameters = Object.fromEntries(entries.filter(([, value]) => value));
  if (parameters.gssencmode === 'require') refuse('asks for GSSAPI encryption, which the inbox lacks. Use sslmode.');
  return parameters;
}

export interface Address {
  /** Where to connect. */
  host: string;
  port: number;
  /** What its certificate must say. */
  name: string;
}

/** At least one. */
export function addressesOf({ host = '', hostaddr = '', port = '' }: UrlParameters): Address[] {
  const [ports, numeric] = [port.split(','), hostaddr.split(',')];
  return (host || hostaddr).split(',').map((given, n) => {
    const port = Number(ports[n] ?? ports[0]) || 5432;
    const name = given || (SOCKET_FOLDERS.find((folder) => existsSync(`${folder}/.s.PGSQL.${port}`)) ?? 'localhost');
    return { host: numeric[n] || name, port, name };
  });
}
