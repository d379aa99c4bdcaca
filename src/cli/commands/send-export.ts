import { createReadStream } from 'node:fs';
import * as z from 'zod';
import { formatCount } from '../../admin/format.js';
import { messageOf, UserError } from '../../runtime/user-error.js';
import { isJoinEvent, splitAppKey } from '../../store/events/app-keys.js';
import type { Receipt } from '../../store/events/deliveries.js';
import type { AdminClient } from '../client/admin-client.js';
import type { Post } from '../client/sender.js';
import { note, print, progress } from '../output.js';

const lineRule = z
  .object({
    id: z.string().default(''),
    type: z.string(),
    dedupeKey: z.string().default(''),
    held: z.string().nullish(),
    // An export by 0.2.0 has no `parentId`.
    parentId: z.string().nullish(),
    notBefore: z.coerce.date().nullish(),
    joins: z
      .array(
        z.looseObject({
          timeoutMs: z
            .number()
            .nullish()
            .transform((ms) => ms ?? undefined),
        }),
      )
      .nullish(),
    refs: z
      .array(z.string())
      .nullish()
      .transform((refs) => refs ?? undefined),
    headers: z.record(z.string(), z.string()).default({}),
    body: z.string().optional(),
    bodyBase64: z.base64().optional(),
  })
  .refine(({ body, bodyBase64 }) => (body ?? bodyBase64) !== undefined);

type Line = z.output<typeof lineRule>;

export interface Target {
  post: Post;
  /** Gives the client of the same inbox's admin API. Absent if that address is not known. */
  admin: (() => AdminClient) | undefined;
}

/** The ways in which the target can end up without something that the file has. */
const GAPS = {
  noAdminUrl: 'Your app emitted them, and they go to the admin port. With --url, also give --admin-url.',
  noParent:
    'Jobs emitted them, and the events of those jobs are not in the file. They come back only if those jobs run again.',
  noOrigin: 'The file does not say who emitted them, or under which key. Export them again with this version.',
  released:
    'An operator had released them as conflicts, so they are held again. See: webhook-inbox held --kind conflict',
  held: 'They were events, and fail the schemas here. See: webhook-inbox held --kind invalid',
};

type Gap = keyof typeof GAPS;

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

async function deliver({ post }: Target, { type, headers, body, bodyBase64 = '' }: Line): Promise<string> {
  const bytes = body === undefined ? Buffer.from(bodyBase64, 'base64') : Buffer.from(body);
  const { status, text, outcome } = await post(type, bytes, { headers, isReal: Object.keys(headers).length > 0 });
  if (!outcome) throw new UserError(`It was answered with ${status} ${text}`);
  return outcome;
}

/** Emits under the same key, so that the app's own resend is still a duplicate. A timer keeps its due time. */
async function emit(
  client: AdminClient,
  { type, dedupeKey, notBefore, joins, refs, body = '' }: Line,
): Promise<string> {
  const { call, key } = splitAppKey(dedupeKey);
  const delayMs = notBefore ? notBefore.getTime() - Date.now() : undefined;
  const event = { type, key, delayMs, refs, payload: JSON.parse(body) };
  if (call) {
    // A timer that has fired is history, so it must not replace a timer that is waiting.
    const timer = { ...event, callId: call, replaces: (delayMs ?? 0) > 0 };
    const { eventId } = await client.post<{ eventId: string | null }>('/schedule', timer);
    return eventId ? 'accepted' : 'duplicate';
  }
  const [group, ...otherGroups] = joins ?? [];
  const { status } = await client.post<Receipt>('/emit', { ...event, group });
  for (const other of otherGroups) await client.post('/emit', { ...event, group: other });
  return status;
}

/** Sends one line at a time, so that the events keep their order. */
export async function sendExport(path: string, target: Target): Promise<void> {
  const counts = { accepted: 0, duplicate: 0, held: 0, skipped: 0 };
  const gaps = new Map<Gap, { count: number; firstLine: number }>();
  const idsInFile = new Set<string>();
  let admin: AdminClient | undefined;
  let number = 0;
  const summary = () =>
    `${counts.accepted} accepted, ${counts.duplicate} duplicate, ${counts.held} held` +
    (counts.skipped > 0
      ? `, and ${counts.skipped} skipped: the inbox and your handlers make those events again.`
      : '.');

  function noteGap(gap: Gap): undefined {
    const { count = 0, firstLine = number } = gaps.get(gap) ?? {};
    gaps.set(gap, { count: count + 1, firstLine });
  }

  /** Returns the name of the count that the line belongs to, if there is one. */
  async function sendLine(line: Line): Promise<string | undefined> {
    const { id, type, dedupeKey, parentId, held } = line;
    idsInFile.add(id);
    if (type.startsWith('inbox:')) return 'skipped';
    if (type.startsWith('app:')) {
      if (isJoinEvent({ source: 'app', dedupeKey })) return 'skipped';
      if (parentId) return idsInFile.has(parentId) ? 'skipped' : noteGap('noParent');
      if (parentId === undefined || !dedupeKey) return noteGap('noOrigin');
      admin ??= target.admin?.();
      return admin ? emit(admin, line) : noteGap('noAdminUrl');
    }
    const outcome = await deliver(target, line);
    if (!held && outcome === 'held') noteGap('held');
    if (!held && outcome === 'duplicate' && /#conflict-\d+$/.test(dedupeKey)) noteGap('released');
    return outcome;
  }

  const report = progress();
  for await (const text of linesOf(path)) {
    number++;
    if (!text.trim()) continue;
    try {
      const outcome = await sendLine(readLine(text));
      if (outcome) counts[outcome as keyof typeof counts]++;
    } catch (error) {
      throw new UserError(
        `Stopped at line ${number} of ${path}. ${messageOf(error)}\nBefore it: ${summary()} It is safe to send the file again.`,
      );
    }
    report(`So far: ${summary()}`);
  }
  print(summary());
  for (const [gap, { count, firstLine }] of gaps)
    note(`Lines that did not become events: ${formatCount(count)}, from line ${firstLine} on. ${GAPS[gap]}`);
  if (gaps.size > 0) process.exitCode = 1;
}
