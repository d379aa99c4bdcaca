// Deliveries that are not getting in.
import type { SourceHealth, WrongPath } from '../../store/reports/intake.js';
import type { LostDeliveries } from '../../store/reports/status.js';
import { commandLine } from '../command-line.js';
import { formatAge, formatCount, formatSize, formatTime, plural } from '../format.js';
import type { Sent } from '../sent.js';
import { agoText, type Concern, sinceText } from './concern.js';
import type { Findings, SourceSummary } from './findings.js';

const CAUSES: Record<string, [why: string, fix: string]> = {
  signature_mismatch: [
    'the signature matches no key',
    'Copy the whole key from the sender again, and restart. If it is right, check that no proxy changes the body.',
  ],
  signature_missing: [
    'there is no signature or token',
    'Give the sender its signing key or token, or stop the proxy from dropping its header.',
  ],
  signature_malformed: [
    'the signature is not in the form that this source reads',
    "Check that the sender posts to its own source's URL.",
  ],
  signature_scheme: ['the signature is of another system', 'Register the URL as a webhook, as the answer says.'],
  signature_expired: ['the signed time is too far from the clock', "Set this server's clock."],
  token_mismatch: ['the token is wrong', 'Give the sender the current token or password.'],
  unknown_source: ['its key is not set', 'Set the key, and restart.'],
  body_too_large: ['the body is too large', 'Raise MAX_BODY_BYTES, and restart.'],
  unsupported_encoding: ['the body is compressed', 'Turn compression off at the sender or the proxy.'],
  body_consumed: [
    'a body parser read the bytes first',
    'Give the request to the inbox before any body parser, or keep the bytes in req.rawBody.',
  ],
  internal_error: ["the source's signature code threw", 'The log has the cause.'],
};

/** A refusal's code in words, and what to do about it. */
export function explainRefusal(code: string): { why: string; fix: string } {
  const [why, fix] = CAUSES[code] ?? [code, 'The log has the cause.'];
  return { why, fix };
}

const deliveries = (count: number) => plural(count, 'delivery', 'deliveries');
const causeOf = (code: string) => `${explainRefusal(code).why} (${code})`;

export function refusalNotice({ name: source, refusing }: SourceHealth | Sent<SourceHealth>): Concern | undefined {
  if (!refusing) return undefined;
  // The answer of a 0.2.0 replica to a probe has no `mainReason`.
  const { since, lastAt, reason, mainReason = reason, count } = refusing;
  const main = mainReason === reason ? '' : `The main cause: ${causeOf(mainReason)}. `;
  return {
    kind: 'refusing',
    // One or two refusals may come from a port scanner.
    level: count < 3 ? 'warning' : 'problem',
    source,
    since: new Date(since),
    text:
      `${source} has refused ${deliveries(count)} since ${formatTime(since)}, and accepted none. ` +
      `${main}The last, ${agoText(lastAt)}: ${causeOf(reason)}.`,
    fix: explainRefusal(mainReason).fix,
  };
}

function lost({ source, reason, count, since }: LostDeliveries): Concern {
  return {
    kind: 'lost',
    level: 'problem',
    source,
    since,
    text: `${source} has refused ${deliveries(count)}${sinceText(since)}, because ${causeOf(reason)}. A retry is refused too.`,
    fix: `${explainRefusal(reason).fix} Then have the sender send again. A refusal leaves this list after 24 hours.`,
  };
}

function unverified({ name: source, unverified }: SourceHealth): Concern | undefined {
  const { count, bytes, oldestAt: since, firstExpiresAt, dropped } = unverified;
  if (!firstExpiresAt) return undefined;
  return {
    kind: 'unverified',
    level: 'warning',
    source,
    since,
    text:
      `${source} has ${plural(count, 'unverified delivery', 'unverified deliveries')} (${formatSize(bytes)})${sinceText(since)}. ` +
      `The first expires ${formatAge(firstExpiresAt)}, at ${formatTime(firstExpiresAt)}.` +
      (dropped > 0 ? ` So far ${formatCount(dropped)} expired or did not fit.` : ''),
    fix: 'Start the service with the signing key that signed them, and they come in by themselves. Forgeries expire. To delete them all now, run: webhook-inbox erase --unverified',
  };
}

function silent({ name: source, silence }: SourceHealth): Concern | undefined {
  if (!silence?.exceeded) return undefined;
  return {
    kind: 'silent',
    level: 'problem',
    source,
    since: silence.quietSince,
    text: `${source} has been silent${sinceText(silence.quietSince)}, which is longer than its quietMs.`,
    fix: "Check the inbox from outside. If that passes, look at the sender's settings.",
    command: 'webhook-inbox doctor --url <public URL>',
  };
}

function held({ name: source, held, oldestHeldAt: since }: SourceSummary): Concern | undefined {
  if (held === 0) return undefined;
  return {
    kind: 'held',
    level: 'warning',
    source,
    since,
    text: `${source} has ${plural(held, 'held delivery', 'held deliveries')}${sinceText(since)}, which no handler has seen.`,
    fix: 'A held delivery fails its schema, or reuses a dedupe key with other bytes. Release or dismiss it.',
    command: commandLine('held', '--source', source),
  };
}

function wrongPaths(paths: WrongPath[]): Concern | undefined {
  if (paths.length === 0) return undefined;
  const named = paths.map(({ path, count, lastAt }) => `${path} (${formatCount(count)}, last ${formatAge(lastAt)})`);
  return {
    kind: 'wrong_path',
    level: 'warning',
    since: null,
    text: `Requests were posted to paths that name no source: ${named.join(', ')}.`,
    fix: "If they are a sender's, correct its URL to end in /webhooks/<source>.",
  };
}

export function sourceConcerns({ intake, sources, lostDeliveries }: Findings) {
  const isExplained = ({ source, reason }: LostDeliveries) =>
    intake.sources.some(
      ({ name, refusing }) => name === source && refusing?.mainReason === reason && refusing.count >= 3,
    );
  return [
    ...intake.sources.flatMap((source) => [refusalNotice(source), silent(source), unverified(source)]),
    ...lostDeliveries.filter((each) => !isExplained(each)).map(lost),
    ...sources.map(held),
    wrongPaths(intake.wrongPaths),
  ];
}
