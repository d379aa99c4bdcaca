import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import getRawBody from 'raw-body';
import { PROBE_HEADER, type ProbeReport, signProbe } from '../../../intake/probe.js';
import { messageOf } from '../../../runtime/user-error.js';

const TIMEOUT_MS = 30_000;
const MAX_ANSWER_BYTES = 2 ** 16;
// A proxy that parses JSON and writes it again, or changes its encoding, cannot give these bytes back.
const BODY = '{ "probe" : "é\\u00e9\\/",\r\n\t"n": 1.0 }';

export interface ProbeTarget {
  url: string;
  key: string;
  /** Names of headers to send along, to see whether they come through. */
  headers: string[];
}

export interface Probed {
  /** 0 if nothing answered. */
  status: number;
  report?: ProbeReport;
  /** Set if the inbox itself refused. */
  code?: string | undefined;
  /** The inbox's message, a redirect's target, or why nothing answered. */
  message?: string | undefined;
}

async function readAnswer(response: IncomingMessage): Promise<Probed> {
  const status = response.statusCode ?? 0;
  try {
    const answer = JSON.parse(await getRawBody(response, { limit: MAX_ANSWER_BYTES, encoding: 'utf8' }));
    if (answer.status === 'probed') return { status, report: answer };
    const { code, message } = answer.error;
    if (/^[a-z]+(_[a-z]+)*$/.test(code ?? '')) return { status, code, message };
  } catch {
    // Not the inbox's JSON, so something in front of it answered.
  }
  return { status, message: response.headers.location };
}

/** Does not use `fetch`, which would reuse a connection and so always reach the same replica. */
export async function probe({ url, key, headers }: ProbeTarget, bytes = 0): Promise<Probed> {
  const body = Buffer.alloc(Math.max(bytes, Buffer.byteLength(BODY)), ' ');
  body.write(BODY);
  const request = (url.startsWith('https:') ? https : http).request(url, {
    method: 'POST',
    agent: false,
    signal: AbortSignal.timeout(TIMEOUT_MS),
    headers: {
      // No scheme takes this value for a signature, so a probe that loses its own header is still not stored.
      ...Object.fromEntries(headers.map((name) => [name, 'probe'])),
      'content-type': 'application/json',
      [PROBE_HEADER]: signProbe(key, body),
    },
  });
  try {
    const [response] = await once(request.on('error', () => {}).end(body), 'response');
    return await readAnswer(response);
  } catch (error) {
    return { status: 0, message: messageOf(error) };
  } finally {
    request.destroy();
  }
}
