import { hash, timingSafeEqual } from 'node:crypto';

/** Compares hashes, so that the time taken tells nothing of the secret, not even its length. */
export function matchesSecret(given: unknown, secret: string): boolean {
  return (
    typeof given === 'string' && timingSafeEqual(hash('sha256', given, 'buffer'), hash('sha256', secret, 'buffer'))
  );
}

/** Admin tokens, by the name that the audit records for each. */
export type Tokens = Readonly<Record<string, string>>;

export function tokensOf(deps: {
  settings: { adminToken?: string | undefined };
  adminTokens?: Tokens | undefined;
}): Tokens {
  const { adminToken } = deps.settings;
  return { ...deps.adminTokens, ...(adminToken && { admin: adminToken }) };
}

export function actorOf(given: unknown, tokens: Tokens): string | undefined {
  return Object.entries(tokens).filter(([, token]) => matchesSecret(given, token))[0]?.[0];
}
