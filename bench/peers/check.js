// The inbox's own verification, schemas and dedupe keys, so that only the server and the queue differ.

import { interpreterFor } from '../../dist/sources/interpret.js';
import { registryWith } from '../../dist/sources/registry.js';
import { isSignedWith } from '../../dist/sources/signature.js';
import { KEYS } from '../../test/support/sender.js';

const sources = new Map(
  [...registryWith()].map(([name, source]) => [name, { ...source, interpret: interpreterFor(name, source) }]),
);

export function check(name, headers, body) {
  const { signature, interpret } = sources.get(name);
  const claim = signature.read(headers);
  if (!claim.digests || !isSignedWith(KEYS[name], body, claim)) return undefined;
  const { dedupeKey, payload } = interpret(body, headers);
  return dedupeKey && { key: `${name}:${dedupeKey}`, payload };
}
