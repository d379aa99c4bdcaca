import * as z from 'zod';
import { flawOf, tidy } from './runtime/pasted-text.js';
import { throwIfAny } from './runtime/user-error.js';

/**
 * Every setting, by the name of its option in `createInbox`. Its variable has the same name in capitals, such as
 * `MAX_BODY_BYTES`. Editors show the comments below on `createInbox`'s options.
 */
export interface Settings {
  /**
   * The Postgres server, version 14 or later, as `postgres://user:password@host:5432/database`.
   * The inbox keeps its tables in the schema `webhook_inbox`.
   * @default none: the embedded database in `dataDir`, which is only for trying things out
   */
  databaseUrl?: string | undefined;
  /**
   * The most connections that one process takes, from 4 to 1,000.
   * Behind a pooler such as PgBouncer, set it to the pooler's pool size. All replicas then share that many connections.
   * @default 20
   */
  databasePoolSize: number;
  /**
   * The folder of the embedded database, which is used when there is no `databaseUrl`.
   * `createInbox` uses the embedded database only if you set this option.
   * @default '.data'
   */
  dataDir: string;
  /**
   * The key that encrypts everything which can quote a payload: 32 bytes as base64. Make one with
   * `openssl rand -base64 32`. If the key is lost, so is every stored body.
   * @default none: nothing is encrypted
   */
  encryptionKey?: string | undefined;
  /**
   * A second encryption key, which only reads. Turning encryption on and rotating the key both need it.
   * @default none
   */
  encryptionKeyPrevious?: string | undefined;
  /**
   * The address on which the public port listens.
   * @default none: all interfaces, or 127.0.0.1 with the embedded database
   */
  host?: string | undefined;
  /**
   * The public port, which takes deliveries and health checks. 0 picks a free port.
   * @default 3000
   */
  port: number;
  /**
   * The address that senders use, such as `https://hooks.example.com`. A sender that signs its URL, such as Twilio, needs it.
   * @default none
   */
  publicUrl?: string | undefined;
  /**
   * A PEM certificate, to serve HTTPS without a proxy. A renewed certificate is picked up within seconds.
   * @default none: plain HTTP
   */
  tlsCertFile?: string | undefined;
  /**
   * The private key of `tlsCertFile`, as PEM.
   * @default none
   */
  tlsKeyFile?: string | undefined;
  /**
   * The address on which the admin port listens. That port speaks plain HTTP, and its `/metrics` needs no token.
   * @default '127.0.0.1'
   */
  adminHost: string;
  /**
   * The port of the dashboard, the admin API and `/metrics`. 0 picks a free port.
   * `createInbox` opens this port only if you set this option or `adminToken`.
   * @default 3001
   */
  adminPort: number;
  /**
   * An operator's token, which turns on the dashboard and the admin API on the admin port. Make one with
   * `openssl rand -hex 24`. To let people in with less access, use `inbox.admin()`.
   * @default none: the admin port serves only `/metrics`
   */
  adminToken?: string | undefined;
  /**
   * For hosts with one port: a path such as `/admin`, under which the public port also serves the dashboard, the admin API
   * and `/metrics`. All three need a token there, and every token must have at least 32 characters.
   * @default none: only the admin port serves them
   */
  adminPath?: string | undefined;
  /**
   * Where commands such as `status` find the admin API. To reach it through `adminPath`, end the URL with that path.
   * @default none: made from `adminHost` and `adminPort`
   */
  adminUrl?: string | undefined;
  /**
   * The folder whose modules are the handlers.
   * @default 'handlers'
   */
  handlersDir: string;
  /**
   * The folder whose modules are your own sources.
   * @default 'sources'
   */
  sourcesDir: string;
  /**
   * What this process does. A `receiver` only takes deliveries, a `worker` only runs handlers, and `all` does both.
   * A receiver answers 503 until some process has registered a handler in the database.
   * @default 'all'
   */
  role: 'all' | 'receiver' | 'worker';
  /**
   * The largest body that is accepted, up to 200 MiB. A larger delivery gets 413.
   * @default 33554432 (32 MiB)
   */
  maxBodyBytes: number;
  /**
   * The disk space that each source has for deliveries that match no signing key. They are let in once the right key is
   * set. 0 keeps none.
   * @default 268435456 (256 MiB)
   */
  unverifiedMaxBytes: number;
  /**
   * How long the jobs of a crashed worker wait before another worker takes them. A handler may run for longer, but it must
   * not block the event loop for this long.
   * @default 30
   */
  leaseSeconds: number;
  /**
   * How long running handlers get to finish when the inbox stops.
   * @default 25
   */
  shutdownSeconds: number;
  /**
   * How long a group waits for its next part before `inbox:group.incomplete` fires.
   * @default 21600 (6 hours)
   */
  groupTimeoutSeconds: number;
  /**
   * The age in days, which may be a fraction, at which the bodies of finished events are erased. Dedupe keys are kept.
   * @default none: everything is kept
   */
  retentionDays?: number | undefined;
  /**
   * The age in days, at least 1, at which the audit's records of actions and reads are deleted.
   * @default none: the whole audit is kept
   */
  auditRetentionDays?: number | undefined;
  /**
   * The lowest level that is logged. `debug` adds handlers' error messages, which can quote a payload.
   * @default 'info'
   */
  logLevel: 'trace' | 'debug' | 'info' | 'warn' | 'error' | 'fatal' | 'silent';
}

export type SettingName = keyof Settings;

const whole = (min: number, max: number) => {
  const rule = `must be a whole number from ${min} to ${max}`;
  return z.coerce.number(rule).int(rule).min(min, rule).max(max, rule);
};
const oneOf = <const Values extends readonly [string, ...string[]]>(values: Values) =>
  z
    .string()
    .toLowerCase()
    .pipe(z.enum(values, `must be one of ${values.join(', ')}`));
const text = z.string('must be text');
const adminPath = text
  .regex(/^\/?[\w-]+(\/[\w-]+)*\/?$/, 'must be a path such as /admin, made of letters, digits, - and _')
  .transform((path) => `/${path.replace(/^\/|\/$/g, '')}`)
  // The public port takes /webhook/<source> too, in any letter case and under any prefix.
  .refine(
    (path) => !/\/webhooks?(\/|$)/i.test(path),
    'collides with /webhooks, where deliveries arrive. Choose another path, such as /admin',
  )
  .refine(
    (path) => !/^\/(healthz|readyz)(\/|$)/i.test(path),
    'collides with a health check, /healthz or /readyz. Choose another path, such as /admin',
  );
export const MAKE_ENCRYPTION_KEY = 'The command "openssl rand -base64 32" makes a key';
const encryptionKey = text
  .regex(/^[\w+/-]{43}=?$/, `must be 32 bytes as base64, which is 44 characters. ${MAKE_ENCRYPTION_KEY}`)
  .optional();
// Workers read a body back as hex, and a JavaScript string holds at most 512 MiB.
const LARGEST_BODY_BYTES = 200 * 2 ** 20;

/** The checks and defaults of `Settings`. */
export const settingRules = z.object({
  databaseUrl: text
    .regex(/^postgres(ql)?:\/\//, 'must look like postgres://user:password@host:5432/database')
    .optional(),
  databasePoolSize: whole(4, 1_000).default(20),
  dataDir: text.default('.data'),
  encryptionKey,
  encryptionKeyPrevious: encryptionKey,
  host: text.optional(),
  port: whole(0, 65_535).default(3000),
  publicUrl: z.url({ protocol: /^https?$/, error: 'must be a URL such as https://hooks.example.com' }).optional(),
  tlsCertFile: text.optional(),
  tlsKeyFile: text.optional(),
  adminHost: text.default('127.0.0.1'),
  adminPort: whole(0, 65_535).default(3001),
  adminToken: text.regex(/^[!-~]+$/, 'must be ASCII with no spaces. Make one with: openssl rand -hex 24').optional(),
  adminPath: adminPath.optional(),
  adminUrl: z.url({ protocol: /^https?$/, error: 'must be a URL such as http://127.0.0.1:3001' }).optional(),
  handlersDir: text.default('handlers'),
  sourcesDir: text.default('sources'),
  role: oneOf(['all', 'receiver', 'worker']).default('all'),
  maxBodyBytes: whole(1, LARGEST_BODY_BYTES).default(32 * 2 ** 20),
  unverifiedMaxBytes: whole(0, 2 ** 40).default(256 * 2 ** 20),
  leaseSeconds: whole(1, 3_600).default(30),
  shutdownSeconds: whole(0, 86_400).default(25),
  groupTimeoutSeconds: whole(1, 31_536_000).default(6 * 3_600),
  retentionDays: z.coerce
    .number('must be a number of days above 0. To keep everything, leave it unset')
    .positive()
    .max(36_500)
    .optional(),
  // A request that is sent again acts only once because its record is in the audit. A day outlasts a client's retries.
  auditRetentionDays: z.coerce
    .number('must be a number of days from 1 to 36,500. To keep the whole audit, leave it unset')
    .min(1)
    .max(36_500)
    .optional(),
  logLevel: oneOf(['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent']).default('info'),
} satisfies { [Name in SettingName]: z.ZodType<Settings[Name]> });

export const SETTING_NAMES = Object.keys(settingRules.shape) as SettingName[];

export const variableOf = (name: string) => name.replace(/[A-Z]/g, '_$&').toUpperCase();

export function flawOfSetting(name: SettingName, value: unknown): string | undefined {
  const { data, error } = settingRules.shape[name].safeParse(value);
  const written = typeof value === 'string' ? value : '';
  // In much of Europe, RETENTION_DAYS=1.825 means five years. Read as a fraction, it would erase nearly every body.
  if (typeof data === 'number' && /^[1-9]\d{0,2}\.\d{3}$/.test(written))
    return `could be a fraction or thousands. Write ${written.replace('.', '')} or ${written}0`;
  return flawOf(written) ?? error?.issues[0]?.message;
}

/** Reads what it can, so that every mistake is found in one go. A setting with a mistake gets its default. */
export function readSettings(
  given: (name: SettingName) => unknown,
  label: (name: SettingName) => string,
): { settings: Settings; problems: string[] } {
  const problems: string[] = [];
  const valid: Record<string, unknown> = {};
  for (const name of SETTING_NAMES) {
    const raw = given(name);
    const value = typeof raw === 'string' ? tidy(raw) : raw;
    const flaw = flawOfSetting(name, value);
    if (flaw) problems.push(`${label(name)} ${flaw}.`);
    else valid[name] = value;
  }
  const settings = settingRules.parse(valid);
  if (!settings.tlsCertFile !== !settings.tlsKeyFile)
    problems.push('TLS_CERT_FILE and TLS_KEY_FILE go together. Set both, or neither.');
  return { settings, problems };
}

/** Why the embedded database must not be used here. */
export function embeddedProblems(host: string | undefined, databaseSetting: string): string[] {
  const fix = `The embedded database can lose events in a power cut. Set ${databaseSetting} to postgres://user:password@host/database.`;
  if (tidy(process.env.NODE_ENV) === 'production')
    return [`NODE_ENV is production, but ${databaseSetting} is not set. ${fix}`];
  if (host && !/^(localhost|::1|127(\.\d+){3})$/.test(host))
    return [`HOST is not loopback, but ${databaseSetting} is not set. ${fix}`];
  return [];
}

export function throwIfMistaken(problems: string[]): void {
  throwIfAny(problems, problems.length === 1 ? 'A setting needs fixing' : 'Some settings need fixing');
}
