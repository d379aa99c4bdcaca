import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { appendFileSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { KEYS, sign } from '../test/support/sender.js';
import { HOLE, SHAPES } from './bodies.js';

const SCRIPT = fileURLToPath(new URL('requests.lua', import.meta.url));
const LINES_PER_WRITE = 10_000;

export const scratch = mkdtempSync(join(tmpdir(), 'inbox-bench-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

/** Signs enough distinct requests for `seconds` of load, or exactly `count`. */
export function prepare(shapeName, { seconds, count, key }) {
  const { source = 'portal', templates, fill = () => randomUUID(), mostPerSecond } = SHAPES[shapeName];
  const halves = templates().map((template) => template.split(HOLE));
  const files = [join(scratch, randomUUID()), join(scratch, randomUUID())];
  writeFileSync(
    files[0],
    halves.map(([head, tail]) => `${Buffer.byteLength(head)} ${Buffer.byteLength(tail)}\n${head}${tail}`).join(''),
  );
  for (let from = 0; from < (count ?? seconds * mostPerSecond); from += LINES_PER_WRITE) {
    const lines = Array.from({ length: LINES_PER_WRITE }, (_, offset) => {
      const template = (from + offset) % halves.length;
      const filling = fill(from + offset);
      return `${sign(halves[template].join(filling), key ?? KEYS[source])}${String(template + 1).padStart(5, '0')}${filling}\n`;
    });
    appendFileSync(files[1], lines.join(''));
  }
  return { source, files };
}

export async function sendLoad(url, { source, files }, { connections, seconds, loop, refused }) {
  const flags = ['-t1', `-c${connections}`, `-d${seconds}s`, '--timeout', '20s', '-s', SCRIPT];
  const { stdout } = await promisify(execFile)('wrk', [
    ...flags,
    `${url}/webhooks/${source}`,
    '--',
    ...files,
    loop ? 'loop' : 'once',
  ]);
  const result = JSON.parse(stdout.trim().split('\n').at(-1));
  if (result.failed > 0 && !refused) throw new Error(`${result.failed} of ${result.requests} requests failed.`);
  return result;
}
