import { randomUUID } from 'node:crypto';
import { commandLine } from '../../admin/command-line.js';
import { messageOf, UserError } from '../../runtime/user-error.js';
import { parseBody } from '../../sources/body.js';
import { bodyOf, sampleOf, sourceOf } from '../../sources/compose.js';
import { interpreterFor } from '../../sources/interpret.js';
import type { SourceRegistry } from '../../sources/registry.js';
import type { Receipt } from '../../store/events/deliveries.js';
import { AdminClient } from '../client/admin-client.js';
import { freshBody } from '../client/fresh-body.js';
import { createSender } from '../client/sender.js';
import { note, print } from '../output.js';
import { loadRegistry } from '../project/modules.js';
import { readUserFile } from '../project/read-file.js';
import { loadSettings } from '../project/settings.js';
import { sendExport } from './send-export.js';

export interface SendOptions {
  url?: string;
  adminUrl?: string;
  header?: string[];
  key?: string;
  delayMs?: string;
  fresh?: boolean;
}

function parseHeader(line: string): [string, string] {
  const [, name, value] = /^([\w-]+):\s*(.*)$/.exec(line) ?? [];
  if (!name || value === undefined) throw new UserError('--header must look like "Name: value".');
  return [name.toLowerCase(), value];
}

function readPayload(file: string): unknown {
  const bytes = readUserFile(file);
  try {
    return parseBody(bytes);
  } catch (error) {
    throw new UserError(`Cannot send ${file}. ${messageOf(error)}`);
  }
}

function readFresh(file: string, registry: SourceRegistry, type: string, headers: Record<string, string>) {
  const { name, source } = sourceOf(registry, type);
  const interpret = interpreterFor(name, source);
  const { body, fields } = freshBody(readUserFile(file), (bytes) =>
    interpret(bytes, { ...source.sampleHeaders?.(type.slice(name.length + 1), bytes), ...headers }),
  );
  if (fields.length > 0) note(`This copy of ${file} has a new ${fields.join(' and a new ')}.`);
  return body;
}

/** What became of a delivery. `howToRenew` says how to send it as a new event. */
function describeReceipt({ status, eventId, heldId }: Receipt, howToRenew: string): string {
  if (status === 'accepted') return `Stored as event ${eventId}.`;
  if (!eventId) return heldId ? `Held as delivery ${heldId}.` : 'The inbox has held the same delivery before.';
  if (!heldId) return `This is a duplicate of event ${eventId}. No handler runs. ${howToRenew}`;
  return (
    `Event ${eventId} has the same dedupe key and other content, so this copy is held as a conflict. No handler runs.\n` +
    `${howToRenew} To see the held copy: ${commandLine('show', heldId)}`
  );
}

async function emit(
  type: string,
  file: string | undefined,
  { url, adminUrl, header, key, delayMs, fresh }: SendOptions,
): Promise<void> {
  if (url || header)
    throw new UserError(
      'An "app:" event goes to the admin port, at ADMIN_URL or --admin-url. Leave out --url and --header.',
    );
  if (fresh && key !== undefined) throw new UserError('--fresh makes a new dedupe key. Leave out --key or --fresh.');
  if (delayMs !== undefined && !/^\d+$/.test(delayMs)) throw new UserError('--delay-ms must be a whole number.');
  const receipt = await new AdminClient(adminUrl).post<Receipt>('/emit', {
    type,
    payload: file ? readPayload(file) : {},
    key: key ?? randomUUID(),
    delayMs: delayMs && Number(delayMs),
  });
  print(JSON.stringify(receipt));
  if (receipt.status !== 'accepted') note(describeReceipt(receipt, 'To make a new event, leave out --key.'));
  if (receipt.heldId) process.exitCode = 1;
}

export async function send(type: string, file: string | undefined, options: SendOptions): Promise<void> {
  if (type.startsWith('app:')) return emit(type, file, options);
  if ((options.key ?? options.delayMs) !== undefined)
    throw new UserError('--key and --delay-ms are for "app:" events. Signing keys come from the environment.');
  const settings = loadSettings();
  const registry = await loadRegistry(settings);
  const post = createSender(settings, registry, options.url);
  const extra = Object.fromEntries(options.header?.map(parseHeader) ?? []);
  if (!file && /\.(jsonl|ndjson)$/i.test(type)) {
    if (options.fresh) throw new UserError('--fresh is for one body. An export is sent with its own ids.');
    // With --url, ADMIN_URL may still be the inbox that the export came from.
    const knowsAdmin = options.adminUrl || !options.url;
    return sendExport(type, {
      post: (type, body, line) => post(type, body, { ...line, headers: { ...line.headers, ...extra } }),
      admin: knowsAdmin ? () => new AdminClient(options.adminUrl) : undefined,
    });
  }

  const read = (path: string) => (options.fresh ? readFresh(path, registry, type, extra) : readUserFile(path));
  const body = file ? read(file) : bodyOf(sourceOf(registry, type).source, sampleOf(registry, type));
  const { status, text, outcome, receipt } = await post(type, body, { headers: extra });
  // A sender that needs an answer of its own gets one that does not say what happened.
  print(`${status} ${outcome && !text.includes(outcome) ? JSON.stringify({ status: outcome }) : text}`);
  if (receipt) print(describeReceipt(receipt, 'To send the file as a new event, add --fresh.'));
  if (status !== 200 || outcome === 'held') process.exitCode = 1;
}
