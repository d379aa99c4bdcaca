import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { type ConnectionOptions, checkServerIdentity, type SecureVersion } from 'node:tls';
import { messageOf, suggest, UserError } from '../../runtime/user-error.js';
import { addressesOf, type UrlParameters } from './url.js';

/** From the strongest down. */
export type Protection = 'verified' | 'any host name' | 'unverified' | 'plain text';

// The protections that libpq accepts for each sslmode. The strongest is tried first, so a server that can be verified
// is verified, whatever the mode.
const MODES: Record<string, Protection[]> = {
  disable: ['plain text'],
  allow: ['verified', 'unverified', 'plain text'],
  prefer: ['verified', 'unverified', 'plain text'],
  require: ['verified', 'unverified'],
  'verify-ca': ['verified', 'any host name'],
  'verify-full': ['verified'],
  'no-verify': ['unverified'],
};

function readFile(parameters: UrlParameters, name: string, usualFile?: string): Buffer | undefined {
  const usual = usualFile && join(homedir(), '.postgresql', usualFile);
  const path = parameters[name] ?? (usual && existsSync(usual) ? usual : undefined);
  try {
    return path === undefined ? undefined : readFileSync(path);
  } catch (error) {
    throw new UserError(`Cannot read the ${name} of DATABASE_URL: ${messageOf(error)}`);
  }
}

/**
 * Puts Prisma's TLS parameters in libpq's terms. Prisma's `sslcert` is the server's CA. libpq's `sslcert` is the client's
 * certificate, which is useless without a key, and libpq knows neither `sslaccept` nor `sslidentity`.
 */
function fromPrisma(parameters: UrlParameters): UrlParameters {
  const { sslaccept, sslidentity, sslcert, sslkey, sslrootcert, sslmode } = parameters;
  const namesCa = (sslaccept || sslidentity) && sslcert && !sslkey && !sslrootcert;
  if (sslaccept === 'strict' && sslmode === 'disable')
    throw new UserError('DATABASE_URL has both sslaccept=strict and sslmode=disable. Remove one.');
  return {
    ...parameters,
    ...(namesCa && sslaccept !== 'accept_invalid_certs' && { sslrootcert: sslcert }),
    ...(namesCa && { sslcert: undefined }),
    ...(sslaccept === 'strict' && { sslmode: 'verify-full' }),
  };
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
  // Anyone can get a certificate from a public CA, so with public CAs the host name must be checked too.
  if (sslrootcert === 'system' || (mode === 'verify-ca' && !hasOwnCa)) return ['verified'];
  return hasOwnCa && (sslrootcert || mode === 'require') ? ['verified', 'any host name'] : protections;
}

/** The ways to connect that the URL allows, in the order in which to try them. */
export function tlsChoices(given: UrlParameters): { protection: Protection; ssl: ConnectionOptions | false }[] {
  const parameters = fromPrisma(given);
  const { sslrootcert, sslmode } = parameters;
  const addresses = addressesOf(parameters);
  const nameOf = (host: string) => addresses.find((address) => address.host === host)?.name ?? host;
  if (addresses.every(({ host }) => host.startsWith('/')) || sslmode === 'disable')
    return [{ protection: 'plain text', ssl: false }];
  const base: ConnectionOptions = {
    ca: sslrootcert === 'system' ? undefined : readFile(parameters, 'sslrootcert', 'root.crt'),
    crl: readFile(parameters, 'sslcrl', 'root.crl'),
    ...(parameters.sslcertmode !== 'disable' && {
      cert: readFile(parameters, 'sslcert', 'postgresql.crt'),
      key: readFile(parameters, 'sslkey', 'postgresql.key'),
      pfx: readFile(parameters, 'sslidentity'),
    }),
    passphrase: parameters.sslpassword,
    minVersion: parameters.ssl_min_protocol_version as SecureVersion | undefined,
    maxVersion: parameters.ssl_max_protocol_version as SecureVersion | undefined,
  };
  const options: Record<Protection, ConnectionOptions | false> = {
    // The certificate must name `host`, even when the connection goes to `hostaddr`.
    verified: { ...base, checkServerIdentity: (host, certificate) => checkServerIdentity(nameOf(host), certificate) },
    'any host name': { ...base, checkServerIdentity: () => undefined },
    unverified: { ...base, rejectUnauthorized: false },
    'plain text': false,
  };
  return protectionsOf(parameters, Boolean(base.ca)).map((protection) => ({ protection, ssl: options[protection] }));
}
