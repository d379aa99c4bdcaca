// `doctor --url` posts probes to a source's URL. A probe is signed with a key derived from the signing key, so a probe
// cannot pass for a delivery, nor a delivery for a probe. Probes are never stored or counted.
import { createHmac, hash, hkdfSync, timingSafeEqual } from 'node:crypto';
import type { Settings } from '../config.js';
import type { Keys } from '../sources/keys.js';
import type { Database } from '../store/db/database.js';
import { readSourceHealth, type SourceHealth } from '../store/reports/intake.js';
import { type Answer, Refusal, UNKNOWN_SOURCE } from './answers.js';
import type { Incoming } from './receiver.js';

export const PROBE_HEADER = 'webhook-inbox-probe';

/** What a service that has the probe's key answers. */
export interface ProbeReport {
  status: 'probed';
  /** The key is not the service's current one, but its previous one. */
  previousKey: boolean;
  /** The names of the headers that came through. */
  headers: string[];
  publicUrl: string | undefined;
  health: SourceHealth | undefined;
}

export const PROBE_MISMATCH = new Refusal(401, 'probe_mismatch', 'No key of this source signed the probe.');
export const PROBE_CHANGED = new Refusal(400, 'probe_changed', "The probe's body was changed on the way.");

function proofOf(key: string, bodyHash: string): string {
  const derived = Buffer.from(hkdfSync('sha256', key, '', PROBE_HEADER, 32));
  return `${bodyHash}.${createHmac('sha256', derived).update(bodyHash).digest('hex')}`;
}

/** The body's hash is sent too, so that the service can tell a wrong key from a changed body. */
export const signProbe = (key: string, body: Buffer): string => proofOf(key, hash('sha256', body));

/** The index of the key that signed the claim, or -1. */
function findSigner(claim: string, keys: readonly string[]): number {
  const claimed = hash('sha256', claim, 'buffer');
  return keys.findIndex((key) => timingSafeEqual(hash('sha256', proofOf(key, claim.slice(0, 64)), 'buffer'), claimed));
}

/** A probe of a URL token is signed with the token, and has a placeholder in its path. */
export async function answerProbe(
  { source, token, headers, earlyRefusal, readBody }: Incoming,
  deps: { keys: Keys; urlTokens?: Keys | undefined; settings: Settings; database: Database },
  notReadyReason: () => Promise<Refusal | undefined>,
): Promise<Answer> {
  const claim = headers[PROBE_HEADER] ?? '';
  const keys = (token ? deps.urlTokens?.get(source) : undefined) ?? deps.keys.get(source);
  if (!keys) return UNKNOWN_SOURCE;
  const signer = findSigner(claim, keys);
  if (signer < 0) return PROBE_MISMATCH;
  const body = earlyRefusal ?? (await readBody());
  if (body instanceof Refusal) return body;
  if (!claim.startsWith(hash('sha256', body))) return PROBE_CHANGED;
  const notReady = await notReadyReason();
  if (notReady) return notReady;

  const [health] = await readSourceHealth(deps.database.admin, { [source]: null }).catch(() => []);
  const report: ProbeReport = {
    status: 'probed',
    previousKey: signer > 0,
    headers: Object.keys(headers),
    publicUrl: deps.settings.publicUrl,
    health,
  };
  return { status: 200, body: JSON.stringify(report) };
}
