import { holderOf } from '../../admin/token.js';
import { flawOfSetting } from '../../config.js';
import type { Environment } from './settings.js';
import { givenNames, isGiven, readSecret } from './variables.js';

const PUBLIC_TOKEN_LENGTH = 32;

/**
 * The tokens in `VIEWER_TOKEN_<NAME>`, `READER_TOKEN_<NAME>` and `ADMIN_TOKEN_<NAME>`, by variable. Only the service reads
 * them. Maria runs commands with her own token in `ADMIN_TOKEN`, so for a command it is no mistake that
 * `READER_TOKEN_MARIA` has the same value.
 */
export function readAdminTokens(problems: string[]): Record<string, string> {
  for (const variable of ['VIEWER_TOKEN', 'READER_TOKEN'].filter(isGiven))
    problems.push(`${variable} needs the name of its holder, as in ${variable}_MARIA. The audit records that name.`);
  const variables = new Map<string, string>();
  for (const variable of givenNames().filter(holderOf).sort()) {
    const token = readSecret(variable, problems);
    if (!token) continue;
    const flaw = flawOfSetting('adminToken', token);
    const other = variables.get(token);
    if (flaw) problems.push(`${variable} ${flaw}.`);
    else if (other) problems.push(sameTokens(variable, other));
    else variables.set(token, variable);
  }
  return Object.fromEntries([...variables].map(([token, variable]) => [variable, token]));
}

const sameTokens = (variable: string, other: string) =>
  `${variable} is the same as ${other}, so the service could not tell whose token it is. Change one.`;

/** Why a service must not start with this `ADMIN_TOKEN`: one token would have two names, and perhaps two levels. */
export function sharedTokenProblems(adminToken: string | undefined, adminTokens: Record<string, string>): string[] {
  return Object.keys(adminTokens)
    .filter((variable) => adminTokens[variable] === adminToken)
    .map((variable) => sameTokens(variable, 'ADMIN_TOKEN'));
}

/** The variables whose token has fewer than `length` characters. */
export function shortTokens(
  adminToken: string | undefined,
  adminTokens: Record<string, string>,
  length: number,
): string[] {
  return Object.entries({ ADMIN_TOKEN: adminToken, ...adminTokens })
    .filter(([, token]) => token && token.length < length)
    .map(([variable]) => variable);
}

/** With `ADMIN_PATH`, anyone on the internet can try tokens. */
export function publicTokenProblems(
  { settings, embedded }: Environment,
  adminTokens: Record<string, string>,
): string[] {
  if (!settings.adminPath) return [];
  const fix = 'Make one with: openssl rand -hex 24';
  // With the embedded database, the service makes a long token itself.
  if (!embedded && !isGiven('ADMIN_TOKEN') && Object.keys(adminTokens).length === 0)
    return [`ADMIN_PATH is set, but ADMIN_TOKEN is not, so nobody could sign in. ${fix}`];
  return shortTokens(settings.adminToken, adminTokens, PUBLIC_TOKEN_LENGTH).map(
    (variable) =>
      `${variable} must have at least ${PUBLIC_TOKEN_LENGTH} characters, because ADMIN_PATH makes the dashboard public. ${fix}`,
  );
}
