import { hash, timingSafeEqual } from 'node:crypto';
import type { Access, Actor } from './access.js';

/** Compares hashes, so that the time taken tells nothing of the secret, not even its length. */
export function matchesSecret(given: unknown, secret: string): boolean {
  return (
    typeof given === 'string' && timingSafeEqual(hash('sha256', given, 'buffer'), hash('sha256', secret, 'buffer'))
  );
}

const ACCESS_BY_WORD: Record<string, Access> = { VIEWER: 'viewer', READER: 'reader', ADMIN: 'operator' };

/** Whose token a variable such as `VIEWER_TOKEN_SAM` holds. Nothing for any other variable. */
export function holderOf(variable: string): Actor | undefined {
  const [, word = '', name] = /^([A-Z]+)_TOKEN_(.+)$/.exec(variable) ?? [];
  const access = ACCESS_BY_WORD[word];
  return access && name ? { name: name.toLowerCase(), access } : undefined;
}

export interface Token {
  secret: string;
  actor: Actor;
}

export function tokensOf(deps: {
  settings: { adminToken?: string | undefined };
  /** By variable. */
  adminTokens?: Readonly<Record<string, string>> | undefined;
}): Token[] {
  const { adminToken } = deps.settings;
  const named = Object.entries(deps.adminTokens ?? {}).flatMap(([variable, secret]) => {
    const actor = holderOf(variable);
    return actor ? { secret, actor } : [];
  });
  return adminToken ? [...named, { secret: adminToken, actor: { name: 'admin', access: 'operator' } }] : named;
}

/** Compares every token, so that the time taken does not tell which token matched. */
export const findToken = (given: unknown, tokens: Token[]): Token | undefined =>
  tokens.filter(({ secret }) => matchesSecret(given, secret))[0];
