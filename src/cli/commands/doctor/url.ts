import { refusalNotice } from '../../../admin/attention/sources.js';
import { formatSize } from '../../../admin/format.js';
import type { Settings } from '../../../config.js';
import { NO_HANDLERS_YET } from '../../../intake/answers.js';
import { tidy } from '../../../runtime/pasted-text.js';
import { UserError } from '../../../runtime/user-error.js';
import type { Source } from '../../../sources/define.js';
import type { GivenKey, Keys } from '../../../sources/keys.js';
import type { SourceRegistry } from '../../../sources/registry.js';
import { isUrlToken } from '../../../sources/signature.js';
import { checkAdminPath } from './admin-path.js';
import { type Finding, ok, problem, warning } from './finding.js';
import { type Probed, type ProbeTarget, probe } from './probe.js';
import { checkReach } from './reach.js';

// Each probe has a new connection, so a load balancer may send the probes to different replicas.
const PROBES_PER_KEY = 6;
// Over the 1 MB at which nginx and many gateways stop by default.
const LARGE_BYTES = 4 * 2 ** 20;

interface Target extends ProbeTarget {
  name: string;
  source: Source;
  variable: string;
}

/** Cuts the address off before `/webhooks`. So a source's whole URL works too, and its token is never shown or sent. */
function toBase(given: string | undefined): URL {
  const text = tidy(given);
  if (!text)
    throw new UserError(
      '--url needs an address, as in --url https://hooks.example.com. With no value at all, it uses PUBLIC_URL.',
    );
  const url = URL.parse(text.includes('://') ? text : `https://${text}`);
  if (!url || !/^https?:$/.test(url.protocol))
    throw new UserError('--url must be an address such as https://hooks.example.com.');
  return new URL(url.origin + url.pathname.replace(/\/+webhooks(\/.*)?$|\/+$/, ''));
}

/** The names of the headers that a source reads, found by letting its scheme read an empty request. */
function headersOf(source: Source): string[] {
  const names = new Set(source.headers?.map((name) => name.toLowerCase()));
  try {
    source.signature.read(new Proxy({}, { get: (_, name) => void names.add(String(name)) }));
  } catch {
    // A scheme that throws without its header has still named it.
  }
  return [...names].filter((name) => /^[\w-]+$/.test(name) && !/^(host$|content-)/.test(name));
}

/** Why a probe got no report. */
function failureOf({ variable, name, url }: Target, { status, code, message }: Probed): string {
  if (code === 'probe_mismatch')
    return `Key: the service has another ${variable} than this folder.\nGive it the sender's key, and restart it.`;
  if (code === 'unknown_source')
    return `Key: the service has no ${variable}, or no source "${name}".\nSet it there and restart, or see that the proxy keeps the path.`;
  if (code === 'probe_changed')
    return 'Proxy: it changes the body, so no signature can match.\nHave it pass the bytes on as they are.';
  if (code?.startsWith('signature_') || code === 'token_mismatch')
    return 'Proxy: it drops headers that it does not know, or the service is an older version.\nHave it pass every header on.';
  if (code === 'not_found')
    return `Proxy: ${url} reached an inbox, but no receiver's route.\nKeep the path as it is, and send it to a process whose ROLE is not worker.`;
  if (code === 'body_consumed')
    return 'Service: a body parser reads the bytes first.\nGive the request to the inbox before any body parser or middleware that reads it.';
  if (code === NO_HANDLERS_YET.code) return `Service: it answers 503 to every delivery.\n${NO_HANDLERS_YET.advice}`;
  if (code) return `Service: it answered ${status} ${code}. ${message}\nIts log has the cause.`;
  if (status === 0) return `Connection: ${url} gave no answer (${message}).\nCheck the proxy's log.`;
  if (status >= 300 && status < 400)
    return `Proxy: ${url} redirects (${status}) to ${message}.\nSenders may not follow, so give them the final URL.`;
  const fix = status >= 502 ? 'Check that the service is up, and' : 'Check for a login or a firewall rule, and';
  return `Proxy: something other than the inbox answered ${status} at ${url}.\n${fix} that the proxy passes /webhooks/ on to its PORT.`;
}

async function checkKey(target: Target, base: string): Promise<Finding[]> {
  const { variable, name, source, url, headers } = target;
  const answers = await Promise.all(Array.from({ length: PROBES_PER_KEY }, () => probe(target)));
  const failed = answers.filter(({ report }) => !report);
  const report = answers[0]?.report;
  if (failed[0] || !report) {
    const some =
      failed.length < answers.length
        ? `\n${failed.length} of ${answers.length} probes failed, so replicas differ.`
        : '';
    return [problem(failureOf(target, failed[0] as Probed) + some)];
  }
  const dropped = headers.filter((header) => !report.headers.includes(header));
  if (dropped.length > 0) return [problem(`Proxy: it drops ${dropped.join(' and ')}.\nHave it pass every header on.`)];

  const shown = url.replace(/\/probe$/, '/<token>');
  const findings = [
    ok(`Key: the service has ${variable}${report.previousKey ? ' as its previous key' : ''}, at ${shown}.`),
  ];
  if (source.signature.signsUrl && report.publicUrl?.replace(/\/+$/, '') !== base) {
    const text = `Key: the sender of ${name} signs its URL, but the service's PUBLIC_URL is ${report.publicUrl}, not ${base}.`;
    findings.push(problem(`${text}\nSet it to the address that the sender has.`));
  }
  // This folder and the service may share a key that the sender does not have.
  const notice = report.health && refusalNotice(report.health);
  if (notice && !variable.endsWith('_PREVIOUS') && shown === url)
    findings.push({ level: notice.level, text: `Sender: ${notice.text}\n${notice.fix}` });
  return findings;
}

async function checkSize(target: Target, bytes: number): Promise<Finding> {
  const answer = await probe(target, bytes);
  if (answer.report) return ok(`Proxy: a body of ${formatSize(bytes)} arrives unchanged.`);
  if (answer.code === 'body_too_large') return warning(`Service: ${answer.message}`);
  const cause = answer.status ? `with ${answer.status}` : `(${answer.message})`;
  return problem(
    `Proxy: a body of ${formatSize(bytes)} is refused ${cause}.\nRaise the proxy's limit to MAX_BODY_BYTES.`,
  );
}

/** Checks a running service from outside, as a sender would. The probes are not stored and reach no handler. */
export async function checkUrl(
  given: string | undefined,
  settings: Settings,
  registry: SourceRegistry,
  { keys, urlTokens }: { keys: GivenKey[]; urlTokens: Keys },
): Promise<Finding[]> {
  const address = toBase(given);
  const findings = await checkReach(address);
  if (findings.some(({ level }) => level === 'problem')) return findings;

  const base = address.href.replace(/\/$/, '');
  const tokens = [...urlTokens].flatMap(([source, list]) =>
    list.map((key, n) => ({
      source,
      key,
      isToken: true,
      variable: registry.get(source)?.urlTokenEnv + (n ? '_PREVIOUS' : ''),
    })),
  );
  const targets = [...keys, ...tokens].map(({ source: name, variable, key, isToken }): Target => {
    const source = registry.get(name) as Source;
    const inUrl = isToken || isUrlToken(source.signature);
    const url = `${base}/webhooks/${name}${inUrl ? '/probe' : ''}`;
    return { name, source, variable, key, url, headers: inUrl ? [] : headersOf(source) };
  });
  if (targets.length === 0)
    return [...findings, problem("Key: none is set here.\nRun this in the service's folder, or with its variables.")];

  let working: Target | undefined;
  for (const target of targets) {
    const found = await checkKey(target, base);
    if (found[0]?.level === 'ok') working ??= target;
    findings.push(...found.filter(({ text }) => !findings.some((earlier) => earlier.text === text)));
  }
  if (working) findings.push(await checkSize(working, Math.min(settings.maxBodyBytes, LARGE_BYTES)));
  if (settings.adminPath) findings.push(await checkAdminPath(address.origin + settings.adminPath));
  return findings;
}
