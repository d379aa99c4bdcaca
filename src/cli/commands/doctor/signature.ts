import { tidy } from '../../../runtime/pasted-text.js';
import type { SourceRegistry } from '../../../sources/registry.js';
import { isSignedWith, type Signature } from '../../../sources/signature.js';
import type { SigningKey } from '../../project/secrets.js';
import { type Finding, ok, problem, warning } from './finding.js';

/** Says which key, if any, signed a body. `pasted` is the header's value, with or without its name. */
export function checkSignature(body: Buffer, pasted: string, registry: SourceRegistry, keys: SigningKey[]): Finding {
  const value = tidy(pasted)?.replace(/^[\w-]+:\s+/, '');
  // Whichever header a scheme looks in, it finds this value.
  const headers = new Proxy({}, { get: () => value });
  const readings = keys.map((key) => ({ ...key, claim: registry.get(key.source)?.signature.read(headers) }));
  const usable = readings.filter(({ claim }) => claim && 'digests' in claim);
  const signerOf = (bytes: Buffer) => usable.find(({ key, claim }) => isSignedWith(key, bytes, claim as Signature));

  const signer = signerOf(body);
  if (signer) return ok(`${signer.variable} signed this body, so it is accepted at /webhooks/${signer.source}.`);
  const trimmed = signerOf(Buffer.from(body.toString('latin1').replace(/\r?\n$/, ''), 'latin1'));
  if (trimmed)
    return warning(`${trimmed.variable} signed this body without its last line break, which an editor probably added.`);
  if (keys.length === 0) return problem('No key is set, so there is none to try.');
  if (usable.length === 0) {
    const reasons = new Set(readings.map(({ claim }) => claim && 'message' in claim && claim.message));
    return problem(`No source can read this signature.\n${[...reasons].join('\n')}`);
  }
  return problem(
    `No key signed this body. Tried: ${usable.map(({ variable }) => variable).join(', ')}.\n` +
      'Copy the key from the sender again, and check that the file has the exact bytes, not a reformatted copy.',
  );
}
