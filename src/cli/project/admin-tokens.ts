import { flawOfSetting } from '../../config.js';
import type { Environment } from './settings.js';
import { givenNames, isGiven, readSecret } from './variables.js';

const PUBLIC_TOKEN_LENGTH = 32;

/**
 * The tokens in `ADMIN_TOKEN_<NAME>`, by that name in lower case. Only the service reads them. Maria runs commands with
 * her own token in `ADMIN_TOKEN`, so for a command it is no mistake that `ADMIN_TOKEN_MARIA` has the same value.
 */
export function readAdminTokens(problems: string[]): Record<string, string> {
  const names = new Map<string, string>();
  for (const variable of givenNames().sort()) {
    const name = /^ADMIN_TOKEN_(.+)$/.exec(variable)?.[1]?.toLowerCase();
    const token = name && readSecret(variable, problems);
    if (!name || !token) continue;
    const flaw = flawOfSetting('adminToken', token);
    const other = names.get(token);
    if (flaw) problems.push(`${variable} ${flaw}.`);
    else if (other) problems.push(sameTokens(variable, variableOfToken(other)));
    else names.set(token, name);
  }
  return Object.fromEntries([...names].map(([token, name]) => [name, token]));
}

export const variableOfToken = (name: string) => `ADMIN_TOKEN_${name.toUpperCase()}`;

const sameTokens = (variable: string, other: string) =>
  `${variable} is the same as ${other}, so the service's audit could not tell them apart. Change one.`;

/** Why a service must not start with this `ADMIN_TOKEN`: everyone who shares the token would act under one person's name. */
export function sharedTokenProblems(adminToken: string | undefined, adminTokens: Record<string, string>): string[] {
  return Object.keys(adminTokens)
    .filter((name) => adminTokens[name] === adminToken)
    .map((name) => sameTokens(variableOfToken(name), 'ADMIN_TOKEN'));
}

/** The variables whose token has fewer than `length` characters. */
export function shortTokens(
  adminToken: string | undefined,
  adminTokens: Record<string, string>,
  length: number,
): string[] {
  const named = Object.entries(adminTokens).map(([name, token]) => [variableOfToken(name), token] as const);
  return [['ADMIN_TOKEN', adminToken] as const, ...named]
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
