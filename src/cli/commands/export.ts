import { once } from 'node:events';
import type * as z from 'zod';
import { plural } from '../../admin/format.js';
import { exportDetails } from '../../admin/format-verbs.js';
import type * as wire from '../../admin/wire/index.js';
import { UserError } from '../../runtime/user-error.js';
import { printableLines } from '../../telemetry/printable.js';
import { AdminClient } from '../client/admin-client.js';
import { note, print } from '../output.js';

const NEW_LINE = 0x0a;

/** Any other option is a filter. */
type ExportOptions = { dryRun?: boolean; reason?: string };

export async function exportEvents(
  id: string | undefined,
  { dryRun, reason, ...filters }: ExportOptions,
): Promise<void> {
  const client = new AdminClient();
  if (dryRun) {
    const counted = await client.get<z.output<typeof wire.ExportCount>>('/export/count', { ...filters, id });
    print(`This would export ${plural(counted.count, 'event')}.`);
    return exportDetails(counted).forEach(note);
  }
  const pieces = await client.stream('/export', { ...filters, id, reason });
  const decoder = new TextDecoder();
  let count = 0;
  try {
    for await (const piece of pieces) {
      for (let at = piece.indexOf(NEW_LINE); at >= 0; at = piece.indexOf(NEW_LINE, at + 1)) count++;
      const shown = process.stdout.isTTY ? printableLines(decoder.decode(piece, { stream: true })) : piece;
      if (!process.stdout.write(shown)) await once(process.stdout, 'drain');
    }
  } catch {
    throw new UserError(`The export broke off after ${plural(count, 'event')}, so it is not whole. Run it again.`);
  }
  note(`Exported ${plural(count, 'event')}.`);
}
