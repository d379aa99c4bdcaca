import { tidy } from '../../../runtime/pasted-text.js';
import type { Source } from '../../../sources/define.js';
import type { GivenKey } from '../../../sources/keys.js';
import type { SourceRegistry } from '../../../sources/registry.js';
import type { Headers, Signature } from '../../../sources/signature.js';
import { verifierFor } from '../../../sources/verifier.js';
import { type Finding, ok, problem, warning } from './finding.js';

/** One header's value, with or without its name, or several lines of "Name: value". */
function headersOf(pasted: string): Headers {
  const text = tidy(pasted) ?? '';
  const lines = [...text.matchAll(/^\s*([\w-]+):[ \t]+(.*?)\s*$/gm)];
  if (lines.length > 1) return Object.fromEntries(lines.map(([, name = '', value]) => [name.toLowerCase(), value]));
  // Whichever header a scheme looks in, it finds this value.
  return new Proxy({}, { get: () => lines[0]?.[2] ?? text });
}

/** Says which key, if any, signed a body. The body was saved earlier, so its signed time is not checked. */
export function checkSignature(
  body: Buffer,
  pasted: string,
  registry: SourceRegistry,
  keys: GivenKey[],
  publicUrl?: string,
): Finding {
  const headers = headersOf(pasted);
  const readings = keys.map((key) => {
    const source = registry.get(key.source) as Source;
    return {
      ...key,
      claim: source.signature.read(headers),
      verifier: verifierFor(source, { keys: [key.key], publicUrl }),
    };
  });
  const usable = readings.filter(({ claim }) => 'digests' in claim);
  const signerOf = (bytes: Buffer) =>
    usable.find(({ source, claim, verifier }) => verifier.verify(claim as Signature, bytes, `/webhooks/${source}`));

  const signer = signerOf(body);
  if (signer) return ok(`${signer.variable} signed this body, so it is accepted at /webhooks/${signer.source}.`);
  const trimmed = signerOf(Buffer.from(body.toString('latin1').replace(/\r?\n$/, ''), 'latin1'));
  if (trimmed)
    return warning(`${trimmed.variable} signed this body without its last line break, which an editor probably added.`);
  if (keys.length === 0) return problem('No key is set, so there is none to try.');
  if (usable.length === 0) {
    const reasons = new Set(readings.map(({ claim }) => 'message' in claim && claim.message));
    return problem(
      `No source can read this signature. If the sender signs a time, give each of its headers on a line, as "Name: value".\n${[...reasons].join('\n')}`,
    );
  }
  return problem(
    `No key signed this body. Tried: ${usable.map(({ variable }) => variable).join(', ')}.\n` +
      'Copy the key from the sender again, and check that the file has the exact bytes, not a reformatted copy.',
  );
}
