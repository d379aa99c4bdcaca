// How the dashboard and the commands say that deliveries are not getting in.
import type { IntakeStatus, SourceHealth } from '../store/reports/intake.js';
import { formatAge, formatCount, formatSize, formatTime, plural } from './format.js';
import type { Sent } from './sent.js';

export interface IntakeNotice {
  level: 'problem' | 'warning';
  source?: string;
  /** What is wrong, and since when. */
  text: string;
  fix: string;
}

const CAUSES: Record<string, [why: string, fix: string]> = {
  signature_mismatch: [
    'the signature matches no key',
    'Copy the whole key from the sender again, and restart. If it is right, check that no proxy changes the body.',
  ],
  signature_missing: [
    'there is no signature',
    'Give the sender a signing key, or stop the proxy from dropping its header.',
  ],
  signature_malformed: [
    'the signature is not in the form that this source reads',
    "Check that the sender posts to its own source's URL.",
  ],
  signature_scheme: ['the signature is of another system', 'Register the URL as a webhook, as the answer says.'],
  signature_expired: ['the signed time is too far from the clock', "Set this server's clock."],
  token_mismatch: ['the token in the URL is wrong', 'Give the sender the URL with the current token.'],
  unknown_source: ['its key is not set', 'Set the key, and restart.'],
  body_too_large: ['the body is too large', 'Raise MAX_BODY_BYTES, and restart.'],
  unsupported_encoding: ['the body is compressed', 'Turn compression off at the sender or the proxy.'],
  body_consumed: ['a body parser read the bytes first', 'Call app.use(inbox.router) before any body parser.'],
  internal_error: ["the source's signature code threw", 'The log has the cause.'],
};

/** A refusal's code in words, and what to do about it. */
export function explainRefusal(code: string): { why: string; fix: string } {
  const [why, fix] = CAUSES[code] ?? [code, 'The log has the cause.'];
  return { why, fix };
}

export function refusalNotice({ name, refusing }: SourceHealth | Sent<SourceHealth>): IntakeNotice | undefined {
  if (!refusing) return undefined;
  const { since, lastAt, reason, count } = refusing;
  const { why, fix } = explainRefusal(reason);
  const text =
    `${name} has refused ${plural(count, 'delivery', 'deliveries')} since ${formatTime(since)}, and accepted none. ` +
    `The last, ${formatAge(lastAt).replace(/^now$/, 'just now')}: ${why} (${reason}).`;
  // One or two refusals may come from a port scanner.
  return { level: count < 3 ? 'warning' : 'problem', source: name, text, fix };
}

function unverifiedNotice({ name, unverified }: SourceHealth | Sent<SourceHealth>): IntakeNotice | undefined {
  const { count, bytes, firstExpiresAt, dropped } = unverified;
  if (!firstExpiresAt) return undefined;
  const text =
    `${name} has ${plural(count, 'unverified delivery', 'unverified deliveries')} (${formatSize(bytes)}). ` +
    `The first expires ${formatAge(firstExpiresAt)}, at ${formatTime(firstExpiresAt)}.` +
    (dropped > 0 ? ` So far ${formatCount(dropped)} expired or did not fit.` : '');
  return {
    level: 'warning',
    source: name,
    text,
    fix: 'Start the service with the signing key that signed them, and they come in by themselves. Forgeries expire. To delete them all now, run: webhook-inbox erase --unverified',
  };
}

function silenceNotice({ name, silence }: SourceHealth | Sent<SourceHealth>): IntakeNotice | undefined {
  if (!silence?.exceeded) return undefined;
  return {
    level: 'problem',
    source: name,
    text: `${name} has been silent since ${formatTime(silence.quietSince)} (${formatAge(silence.quietSince)}), which is longer than its quietMs.`,
    fix: "Run: webhook-inbox doctor --url <public URL>. If that passes, look at the sender's settings.",
  };
}

/** Problems first. */
export function intakeNotices({ sources, wrongPaths }: IntakeStatus | Sent<IntakeStatus>): IntakeNotice[] {
  const notices = sources.flatMap((source) =>
    [refusalNotice(source), silenceNotice(source), unverifiedNotice(source)].filter((notice) => notice !== undefined),
  );
  if (wrongPaths.length > 0) {
    const paths = wrongPaths.map(
      ({ path, count, lastAt }) => `${path} (${formatCount(count)}, last ${formatAge(lastAt)})`,
    );
    notices.push({
      level: 'warning',
      text: `Requests were posted to paths that name no source: ${paths.join(', ')}.`,
      fix: "If they are a sender's, correct its URL to end in /webhooks/<source>.",
    });
  }
  return notices.sort((a, b) => Number(b.level === 'problem') - Number(a.level === 'problem'));
}
