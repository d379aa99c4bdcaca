// Reads DATABASE_URL as libpq does, so that it means here what it means to psql and pg_dump. pg's own reading differs.
import { existsSync } from 'node:fs';
import { suggest, UserError } from '../../runtime/user-error.js';

export type UrlParameters = Partial<Record<string, string>>;

const words = (text: string) => text.split(/\s+/);

const HONOURED =
  words(`host hostaddr port dbname user password options application_name connect_timeout channel_binding require_auth
  ssl sslmode sslnegotiation sslrootcert sslcert sslkey sslpassword sslcrl ssl_min_protocol_version
  ssl_max_protocol_version requiressl`);
/** The inbox chooses these itself, or lacks the feature. Ignoring one never makes the connection less secure. */
const IGNORED =
  words(`fallback_application_name client_encoding keepalives keepalives_idle keepalives_interval keepalives_count
  tcp_user_timeout target_session_attrs load_balance_hosts sslsni sslcompression sslkeylogfile max_protocol_version
  krbsrvname gsslib gssdelegation oauth_issuer oauth_client_id oauth_client_secret oauth_scope`);
/** Parameters of pg, Prisma and hosting providers, which psql refuses. */
export const NOT_LIBPQ =
  words(`statement_timeout lock_timeout idle_in_transaction_session_timeout query_timeout uselibpqcompat
  schema sslaccept sslidentity pgbouncer pool connection_limit pool_timeout socket_timeout statement_cache_size
  max_connection_lifetime max_idle_connection_lifetime supa workaround`);

/** The inbox lacks these features, and ignoring one could weaken the connection. Only a `harmless` value is accepted. */
const UNSUPPORTED: Record<string, { harmless?: string[]; fix: string }> = {
  gssencmode: { harmless: ['disable', 'prefer'], fix: 'To encrypt the connection, use sslmode.' },
  sslcertmode: { harmless: ['disable', 'allow'], fix: 'To check the server, use sslmode=verify-full.' },
  min_protocol_version: { harmless: ['3.0'], fix: 'The inbox speaks version 3.0.' },
  requirepeer: { fix: "Let only the server's user write to the socket's folder, and remove the parameter." },
  sslcrldir: { fix: 'Name the revocation list in sslcrl.' },
  service: { fix: "Write the service's parameters in the URL." },
  passfile: { fix: 'Name the password file in PGPASSFILE.' },
  replication: { harmless: ['false', 'off', 'no', '0'], fix: 'Remove it.' },
  scram_client_key: { fix: 'Give a password.' },
  scram_server_key: { fix: 'Give a password.' },
};
const KNOWN = [...HONOURED, ...IGNORED, ...NOT_LIBPQ, ...Object.keys(UNSUPPORTED)];

/** A misspelt value must not pass for a weaker one. */
const CHOICES = {
  channel_binding: ['require', 'prefer', 'disable'],
  sslaccept: ['strict', 'accept_invalid_certs'],
};

const FROM_ENVIRONMENT = {
  host: 'PGHOST',
  port: 'PGPORT',
  options: 'PGOPTIONS',
  sslmode: 'PGSSLMODE',
  sslrootcert: 'PGSSLROOTCERT',
  sslcert: 'PGSSLCERT',
  sslkey: 'PGSSLKEY',
  sslcrl: 'PGSSLCRL',
  sslcrldir: 'PGSSLCRLDIR',
  sslcertmode: 'PGSSLCERTMODE',
  ssl_min_protocol_version: 'PGSSLMINPROTOCOLVERSION',
  channel_binding: 'PGCHANNELBINDING',
  require_auth: 'PGREQUIREAUTH',
  requirepeer: 'PGREQUIREPEER',
  gssencmode: 'PGGSSENCMODE',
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
      // An unknown parameter is refused, because it may be a misspelt sslmode.
      if (!KNOWN.includes(name)) {
        const shown = /^\w{1,40}$/.test(name) ? ` "${name}"` : '';
        refuse(`has a parameter${shown} that the inbox does not know.${suggest(name, KNOWN) || ' Remove it.'}`);
      }
      const value = rest.join('=');
      // The old spelling of sslmode, which libpq still reads.
      if (name === 'requiressl') return ['sslmode', value.startsWith('1') ? 'require' : 'prefer'];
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

function checkValues(parameters: UrlParameters): void {
  const given = (name: string) => {
    const variable = FROM_ENVIRONMENT[name as keyof typeof FROM_ENVIRONMENT];
    return variable && process.env[variable] ? `${name} (from ${variable})` : name;
  };
  for (const [name, { harmless, fix }] of Object.entries(UNSUPPORTED)) {
    const value = parameters[name];
    if (value && !harmless?.includes(value)) refuse(`has a ${given(name)} that the inbox does not support. ${fix}`);
  }
  for (const [name, choices] of Object.entries(CHOICES)) {
    const value = parameters[name];
    if (value && !choices.includes(value)) refuse(`has a ${given(name)} that is not one of ${choices.join(', ')}.`);
  }
}

/** The parameters by libpq's names, from the URL or else from their PG… variables. Empty values are left out. */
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
  checkValues(parameters);
  return parameters;
}

export interface Address {
  /** Where to connect. */
  host: string;
  port: number;
  /** The host name that the server's certificate must have. */
  name: string;
}

/** Returns at least one address. */
export function addressesOf({ host = '', hostaddr = '', port = '' }: UrlParameters): Address[] {
  const [ports, numeric] = [port.split(','), hostaddr.split(',')];
  return (host || hostaddr).split(',').map((given, n) => {
    const port = Number(ports[n] ?? ports[0]) || 5432;
    const name = given || (SOCKET_FOLDERS.find((folder) => existsSync(`${folder}/.s.PGSQL.${port}`)) ?? 'localhost');
    return { host: numeric[n] || name, port, name };
  });
}
