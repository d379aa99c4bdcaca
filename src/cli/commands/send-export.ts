import { createReadStream } from 'node:fs';
import * as z from 'zod';
import { messageOf, UserError } from '../../runtime/user-error.js';
import type { Post } from '../client/sender.js';
import { print, progress } from '../output.js';

const lineRule = z
  .object({
    type: z.string(),
    headers: z.record(z.string(), z.string()).default({}),
    body: z.string().optional(),
    bodyBase64: z.base64().optional(),
  })
  .refine(({ body, bodyBase64 }) => (body ?? bodyBase64) !== undefined);

/** Not `readline`, which also ends a line at characters that JSON leaves unescaped. */
async function* linesOf(path: string): AsyncGenerator<string> {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  let rest = '';
  try {
    for await (const chunk of createReadStream(path)) {
      // PowerShell's `>` writes UTF-16.
      decoder ??= new TextDecoder(chunk[0] === 0xff ? 'utf-16le' : 'utf-8', { fatal: true });
      const lines = decoder.decode(chunk, { stream: true }).split('\n');
      lines[0] = rest + lines[0];
      rest = lines.pop() as string;
      yield* lines;
    }
  } catch (error) {
    throw new UserError(`Cannot read ${path}: ${messageOf(error)}`);
  }
  yield rest;
}

function readLine(text: string) {
  try {
    return lineRule.parse(JSON.parse(text));
  } catch {
    throw new UserError('It is not as `export` writes it: a JSON object with "type" and "body".');
  }
}

/** One at a time, so that the events keep their order. */
export async function sendExport(path: string, post: Post): Promise<void> {
  const counts: Record<string, number> = { accepted: 0, duplicate: 0, held: 0 };
  let [number, skipped] = [0, 0];
  const summary = () =>
    `${counts.accepted} accepted, ${counts.duplicate} duplicate, ${counts.held} held` +
    (skipped > 0 ? `, and ${skipped} skipped: "app" and "inbox" events have no sender.` : '.');
  const report = progress();

  async function sendLine(text: string): Promise<void> {
    const { type, headers, body, bodyBase64 = '' } = readLine(text);
    if (/^(app|inbox):/.test(type)) return void skipped++;
    const bytes = body === undefined ? Buffer.from(bodyBase64, 'base64') : Buffer.from(body);
    const {
      status,
      text: answer,
      outcome,
    } = await post(type, bytes, { headers, isReal: Object.keys(headers).length > 0 });
    if (!outcome) throw new UserError(`It was answered with ${status} ${answer}`);
    counts[outcome] = (counts[outcome] ?? 0) + 1;
  }

  for await (const text of linesOf(path)) {
    number++;
    if (!text.trim()) continue;
    await sendLine(text).catch((error) => {
      throw new UserError(
        `Stopped at line ${number} of ${path}. ${messageOf(error)}\nBefore it: ${summary()} It is safe to send the file again.`,
      );
    });
    report(`So far: ${summary()}`);
  }
  print(summary());
  if (counts.held) process.exitCode = 1;
}
