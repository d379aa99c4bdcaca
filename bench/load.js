import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { KEYS, sign } from '../test/support/sender.js';
import { sleep } from '../test/support/wait.js';
import { HOLE, SHAPES } from './bodies.js';

const SCRIPT = fileURLToPath(new URL('requests.lua', import.meta.url));
const LINES_PER_WRITE = 2_000;
// wrk sends for up to a tenth of a second after it is told to stop, and a busy machine tells it late.
const SPARE_SECONDS = 0.5;

export const scratch = mkdtempSync(join(tmpdir(), 'inbox-bench-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

function remembered(map, key, make) {
  if (!map.has(key)) map.set(key, make());
  return map.get(key);
}

const templatesByShape = new Map();
const filesByName = new Map();

function writeTemplates(shape) {
  const halves = SHAPES[shape].templates().map((template) => template.split(HOLE));
  const path = join(scratch, randomUUID());
  writeFileSync(
    path,
    halves.map(([head, tail]) => `${Buffer.byteLength(head)} ${Buffer.byteLength(tail)}\n${head}${tail}`).join(''),
  );
  return { path, halves };
}

/** Signs distinct requests until the file has `count` of them after `position`. */
function extend(file, { halves }, fill, key, position, count) {
  while (file.bytes === 0 || ((file.bytes - position) * file.lines) / file.bytes < count) {
    const text = Array.from({ length: LINES_PER_WRITE }, () => {
      const template = file.lines % halves.length;
      const filling = fill(file.lines++);
      return `${sign(halves[template].join(filling), key)}${String(template + 1).padStart(5, '0')}${filling}\n`;
    }).join('');
    appendFileSync(file.path, text);
    file.bytes += text.length;
  }
}

/**
 * Signs enough requests for `seconds` of load, and returns a function that sends them. Signing is slow, so all
 * databases get the same requests. Each database continues where its last load ended.
 *
 * - Loads that reach one database at the same time need a `lane` each, out of `lanes`.
 * - `perSecond` sets the rate. Without it, a connection sends its next request when it has an answer.
 * - `repeats` sends only what the database has had before.
 * - `refused` allows answers that are not 2xx.
 */
export function prepareLoad({ url, database }, options) {
  const { shape = 'small', connections = 64, seconds, perSecond, lane = 0, lanes = 1, repeats, refused } = options;
  const { source = 'portal', fill = () => randomUUID(), mostPerSecond } = SHAPES[shape];
  const key = options.key ?? KEYS[source];
  const templates = remembered(templatesByShape, shape, () => writeTemplates(shape));
  const file = remembered(filesByName, `${shape} ${key} ${lane}`, () => ({
    path: join(scratch, randomUUID()),
    lines: 0,
    bytes: 0,
    positions: new Map(),
  }));
  const position = file.positions.get(database) ?? 0;
  const count = (seconds + SPARE_SECONDS) * (perSecond ?? mostPerSecond / lanes) + connections;
  if (!repeats) extend(file, templates, fill, key, position, count);

  /** Sends for `seconds`, or until the promise `until` settles. */
  return async function send(until) {
    const running = promisify(execFile)('wrk', [
      ...['-t1', `-c${connections}`, `-d${Math.ceil(seconds)}s`, '--timeout', '20s', '-s', SCRIPT],
      ...[`${url}/webhooks/${source}`, '--', templates.path, file.path],
      ...[position, repeats ? position : -1, perSecond ?? 0].map(String),
    ]);
    // wrk takes only whole seconds. On SIGINT it stops early, and still prints its figures.
    const stop = () => running.child.kill('SIGINT');
    const settled = until?.catch(() => {});
    const ended = () => Promise.race([sleep(seconds * 1000, null, { ref: false }), ...(settled ? [settled] : [])]);
    // The script prints a line when it starts. wrk handles the signal only a moment later.
    once(running.child.stdout, 'data')
      .then(() => Promise.all([ended(), sleep(100)]))
      .then(stop, stop);
    const result = JSON.parse((await running).stdout.trim().split('\n').at(-1));
    if (result.failed > 0 && !refused) throw new Error(`${result.failed} of ${result.requests} requests failed.`);
    if (!repeats) file.positions.set(database, result.position);
    return result;
  };
}

/** Sends `count` deliveries of 1 KB, or somewhat more. Resolves to how many it sent. */
export async function sendAtLeast(server, count, options) {
  let sent = 0;
  while (sent < count) {
    const seconds = Math.min(2, Math.max(0.2, (count - sent) / 15_000));
    sent += (await prepareLoad(server, { connections: 256, seconds, ...options })()).requests;
  }
  return sent;
}
