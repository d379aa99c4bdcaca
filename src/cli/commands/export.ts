import { once } from 'node:events';
import { plural } from '../../admin/format.js';
import { UserError } from '../../runtime/user-error.js';
import { printableLines } from '../../telemetry/printable.js';
import { AdminClient } from '../client/admin-client.js';
import { note } from '../output.js';

const NEW_LINE = 0x0a;

export async function exportEvents(id: string | undefined, filters: Record<string, string>): Promise<void> {
  const pieces = await new AdminClient().stream('/export', { ...filters, id });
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
