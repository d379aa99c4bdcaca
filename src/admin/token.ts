import { hash, timingSafeEqual } from 'node:crypto';

/** Compares hashes, so that the time taken tells nothing of the secret, not even its length. */
export function matchesSecret(given: unknown, secret: string): boolean {
  return (
    typeof given === 'string' && timingSafeEqual(hash('sha256', given, 'buffer'), hash('sha256', secret, 'buffer'))
  );
}
