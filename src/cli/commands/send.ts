import { randomUUID } from 'node:crypto';
import { messageOf, UserError } from '../../runtime/user-error.js';
import { parseBody } from '../../sources/body.js';
import { bodyOf, sampleOf, sourceOf } from '../../sources/compose.js';
import type { Receipt } from '../../store/events/deliveries.js';
import { AdminClient } from '../client/admin-client.js';
import { createSender } from '../client/sender.js';
import { print } from '../output.js';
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

async function emit(
  type: string,
  file: string | undefined,
  { url, adminUrl, header, key, delayMs }: SendOptions,
): Promise<void> {
  if (url || header)
    throw new UserError(
      'An "app:" event goes to the admin port, at ADMIN_URL or --admin-url. Leave out --url and --header.',
    );
  if (delayMs !== undefined && !/^\d+$/.test(delayMs)) throw new UserError('--delay-ms must be a whole number.');
  const receipt = await new AdminClient(adminUrl).post<Receipt>('/emit', {
    type,
    payload: file ? readPayload(file) : {},
    key: key ?? randomUUID(),
    delayMs: delayMs && Number(delayMs),
  });
  print(JSON.stringify(receipt));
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
    // With --url, ADMIN_URL may still be the inbox that the export came from.
    const knowsAdmin = options.adminUrl || !options.url;
    return sendExport(type, {
      post: (type, body, line) => post(type, body, { ...line, headers: { ...line.headers, ...extra } }),
      admin: knowsAdmin ? () => new AdminClient(options.adminUrl) : undefined,
    });
  }

  const body = file ? readUserFile(file) : bodyOf(sourceOf(registry, type).source, sampleOf(registry, type));
  const { status, text, outcome } = await post(type, body, { headers: extra });
  // A sender that needs an answer of its own gets one that does not say what happened.
  print(`${status} ${outcome && !text.includes(outcome) ? JSON.stringify({ status: outcome }) : text}`);
  if (status !== 200 || outcome === 'held') process.exitCode = 1;
}
