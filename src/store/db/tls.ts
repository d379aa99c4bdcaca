import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { type ConnectionOptions, checkServerIdentity, type SecureVersion } from 'node:tls';
import { messageOf, suggest, UserError } from '../../runtime/user-error.js';
import { addressesOf, type UrlParameters } from './url.js';

/** From the strongest down. */
export type Protection = 'verified' | 'any host name' | 'unverified' | 'plain text';

// What libpq accepts for each mode. The stronger ones are tried first, since pg verifies in all of these modes, and
// a server that passes that check should go on being checked.
const MODES: Record<string, Protection[]> = {
  disable: ['plain text'],
  allow: ['verified', 'unverified', 'plain text'],
  prefer: ['verified', 'unverified', 'plain text'],
  require: ['verified', 'unverified'],
  'verify-ca': ['verified', 'any host name'],
  'verify-full': ['verified'],
  'no-verify': ['unverified'],
};

function readPem(parameters: UrlParameters, name: string, usualFile: string): Buffer | undefined {
  const usual = join(homedir(), '.postgresql', usualFile);
  const path = parameters[name] ?? (existsSync(usual) ? usual : undefined);
  try {
    return path === undefined ? undefined : readFileSync(path);
  } catch (error) {
    throw new UserError(`Cannot read the ${name} of DATABASE_URL: ${messageOf(error)}`);
  }
}

function protectionsOf(parameters: UrlParameters, hasOwnCa: boolean): Protection[] {
  const { ssl, sslrootcert, sslcert, sslnegotiation } = parameters;
  const implied = sslrootcert || sslcert || sslnegotiation === 'direct' ? 'prefer' : undefined;
  const mode =
    parameters.sslmode ??
    (ssl && ({ true: 'require', 1: 'require', 0: 'disable', false: 'disable' }[ssl] ?? ssl)) ??
    implied;
  if (mode === undefined) return ['unverified', 'plain text'];
  const protections = Object.hasOwn(MODES, mode) && MODES[mode];
  if (!protections) {
    const advice = suggest(mode, Object.keys(MODES)) || ' Use verify-full, require or disable.';
    throw new UserError(`The sslmode of DATABASE_URL is not one that Postgres has.${advice}`);
  }
  if (protections[0] !== 'verified' || mode === 'verify-full') return protections;
  // Anyone can get a certificate from a public CA, so there it is the name that counts.
  if (sslrootcert === 'system' || (mode === 'verify-ca' && !hasOwnCa)) return ['verified'];
  return hasOwnCa && (sslrootcert || mode === 'require') ? ['verified', 'any host name'] : protections;
}

/** The ways to connect that the URL allows, in the order in which to try them. */
export function tlsChoices(parameters: UrlParameters): { protection: Protection; ssl: ConnectionOptions | false }[] {
  const { sslrootcert, sslmode } = parameters;
  const addresses = addressesOf(parameters);
  const nameOf = (host: string) => addresses.find((address) => address.host === host)?.name ?? host;
  if (addresses.every(({ host }) => host.startsWith('/')) || sslmode === 'disable')
    return [{ protection: 'plain text', ssl: false }];
  const base: ConnectionOptions = {
    ca: sslrootcert === 'system' ? undefined : readPem(parameters, 'sslrootcert', 'root.crt'),
    crl: readPem(parameters, 'sslcrl', 'root.crl'),
    cert: readPem(parameters, 'sslcert', 'postgresql.crt'),
    key: readPem(parameters, 'sslkey', 'postgresql.key'),
    passphrase: parameters.sslpassword,
    minVersion: parameters.ssl_min_protocol_version as SecureVersion | undefined,
    maxVersion: parameters.ssl_max_protocol_version as SecureVersion | undefined,
  };
  const options: Record<Protection, ConnectionOptions | false> = {
    // By `host` even when the connection goes to `hostaddr`.
    verified: { ...base, checkServerIdentity: (host, certificate) => checkServerIdentity(nameOf(host), certificate) },
    'any host name': { ...base, checkServerIdentity: () => undefined },
    unverified: { ...base, rejectUnauthorized: false },
    'plain text': false,
  };
  return protectionsOf(parameters, Boolean(base.ca)).map((protection) => ({ protection, ssl: options[protection] }));
}
