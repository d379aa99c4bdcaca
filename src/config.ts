import * as z from 'zod';
import { flawOf, tidy } from './runtime/pasted-text.js';
import { throwIfAny } from './runtime/user-error.js';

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

/** By the names of `createInbox`'s options. The variable's name is the same in capitals: `MAX_BODY_BYTES`. */
export const settingRules = z.object({
  // The rest of it is checked where it is parsed.
  databaseUrl: text
    .regex(/^postgres(ql)?:\/\//, 'must look like postgres://user:password@host:5432/database')
    .optional(),
  databasePoolSize: whole(4, 1_000).default(20),
  dataDir: text.default('.data'),
  host: text.optional(),
  port: whole(0, 65_535).default(3000),
  publicUrl: z.url({ protocol: /^https?$/, error: 'must be a URL such as https://hooks.example.com' }).optional(),
  tlsCertFile: text.optional(),
  tlsKeyFile: text.optional(),
  adminHost: text.default('127.0.0.1'),
  adminPort: whole(0, 65_535).default(3001),
  adminToken: text.regex(/^[!-~]+$/, 'must be ASCII with no spaces. Make one with: openssl rand -hex 24').optional(),
  adminUrl: z.url({ protocol: /^https?$/, error: 'must be a URL such as http://127.0.0.1:3001' }).optional(),
  handlersDir: text.default('handlers'),
  sourcesDir: text.default('sources'),
  role: oneOf(['all', 'receiver', 'worker']).default('all'),
  // Workers read a body back as hex, and a JavaScript string holds 512 MiB.
  maxBodyBytes: whole(1, 200 * 2 ** 20).default(32 * 2 ** 20),
  unverifiedMaxBytes: whole(0, 2 ** 40).default(256 * 2 ** 20),
  leaseSeconds: whole(1, 3_600).default(30),
  shutdownSeconds: whole(0, 86_400).default(25),
  groupTimeoutSeconds: whole(1, 31_536_000).default(6 * 3_600),
  retentionDays: z.coerce
    .number('must be a number of days above 0. To keep everything, leave it unset')
    .positive()
    .max(36_500)
    .optional(),
  logLevel: oneOf(['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent']).default('info'),
});

export type Settings = z.output<typeof settingRules>;
export type SettingName = keyof Settings;

export const SETTING_NAMES = Object.keys(settingRules.shape) as SettingName[];

export const variableOf = (name: string) => name.replace(/[A-Z]/g, '_$&').toUpperCase();

export function flawOfSetting(name: SettingName, value: unknown): string | undefined {
  const { data, error } = settingRules.shape[name].safeParse(value);
  const written = typeof value === 'string' ? value : '';
  // In much of Europe, RETENTION_DAYS=1.825 is five years. Read as a fraction, it would delete them.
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
