// The inbox's own verification, schemas and dedupe keys, so that only the server and the queue differ.

import { interpreterFor } from '../../dist/sources/interpret.js';
import { registryWith } from '../../dist/sources/registry.js';
import { verifierFor } from '../../dist/sources/verifier.js';
import { KEYS } from '../../test/support/sender.js';

const sources = new Map(
  [...registryWith()].map(([name, source]) => [
    name,
    { verifier: verifierFor(source, { keys: [KEYS[name]] }), interpret: interpreterFor(name, source) },
  ]),
);

export function check(name, headers, body) {
  const { verifier, interpret } = sources.get(name);
  const signature = verifier.read({ headers, arrivedAt: Date.now() });
  if ('problem' in signature || !verifier.verify(signature, body)) return undefined;
  // The inbox keeps no parsed copy of a large body.
  const { dedupeKey, payload = JSON.parse(body) } = interpret(body, headers);
  return dedupeKey && { key: `${name}:${dedupeKey}`, payload };
}
