import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { connect } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { formatAge, formatTime } from '../../../admin/format.js';
import { messageOf } from '../../../runtime/user-error.js';
import { type Finding, ok, problem, warning } from './finding.js';

const TIMEOUT_MS = 10_000;
const EXPIRY_WARNING_MS = 14 * 86_400_000;
const PRIVATE_ADDRESS = /^(127\.|10\.|192\.168\.|172\.(1[6-9]|2\d|3[01])\.|169\.254\.|::1$|f[cd]..:|fe80:)/;

async function checkDns(host: string): Promise<Finding> {
  const addresses = (await lookup(host, { all: true })).map(({ address }) => address);
  const text = `DNS: ${host} resolves to ${addresses.join(', ')}.`;
  if (!addresses.every((address) => PRIVATE_ADDRESS.test(address))) return ok(text);
  return warning(`${text} A sender on the internet cannot reach that, so give it a public address.`);
}

async function checkConnection(host: string, port: number): Promise<Finding> {
  const socket = connect({ host, port, signal: AbortSignal.timeout(TIMEOUT_MS) });
  await once(socket, 'connect');
  socket.destroy();
  return ok(`Connection: port ${port} is open.`);
}

async function checkCertificate(host: string, port: number): Promise<Finding> {
  const socket = connectTls({ host, port, servername: /^[\d.]+$|:/.test(host) ? undefined : host });
  try {
    await once(socket, 'secureConnect', { signal: AbortSignal.timeout(TIMEOUT_MS) });
    const expiresAt = new Date(socket.getPeerCertificate().valid_to);
    const text = `Certificate: it is trusted, and expires ${formatAge(expiresAt)}, at ${formatTime(expiresAt)}.`;
    return expiresAt.getTime() - Date.now() > EXPIRY_WARNING_MS ? ok(text) : warning(`${text} Check that it renews.`);
  } finally {
    socket.destroy();
  }
}

function causeOf(error: unknown): string {
  const { name, reason } = error as { name?: string; reason?: string };
  // OpenSSL's message is a line of its internals, and its reason the readable part.
  return name === 'AbortError' ? `no answer in ${TIMEOUT_MS / 1000} s` : (reason ?? messageOf(error));
}

/** Checks DNS, the connection and the certificate, as a sender would. It stops at the first step that fails. */
export async function checkReach(url: URL): Promise<Finding[]> {
  const host = url.hostname.replace(/^\[|\]$/g, '');
  const secure = url.protocol === 'https:';
  const port = Number(url.port || (secure ? 443 : 80));
  const steps: [check: () => Promise<Finding>, failure: string, fix: string][] = [
    [() => checkDns(host), `DNS: ${host} has no address`, 'Correct the name, or add its A or AAAA record.'],
    [
      () => checkConnection(host, port),
      `Connection: cannot reach port ${port} of ${host}`,
      'Check that the service or its proxy is up, and that the firewall lets the port through.',
    ],
    [
      async () => (secure ? checkCertificate(host, port) : warning('Certificate: none. Give senders an https:// URL.')),
      'Certificate: a sender would refuse it',
      `Serve a current certificate for ${host} from a public CA, with its whole chain.`,
    ],
  ];
  const findings: Finding[] = [];
  for (const [check, failure, fix] of steps) {
    try {
      findings.push(await check());
    } catch (error) {
      return [...findings, problem(`${failure} (${causeOf(error)}).\n${fix}`)];
    }
  }
  return findings;
}
