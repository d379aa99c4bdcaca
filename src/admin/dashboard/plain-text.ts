// The whole payload as a page of plain text, which the browser's own search can read.
import { pipeline } from 'node:stream/promises';
import { setImmediate } from 'node:timers/promises';
import { readableText } from '../../sources/body.js';
import { indentedPieces, opens } from '../../sources/json-text.js';
import { printableLines } from '../../telemetry/printable.js';
import { idOf } from '../download.js';
import { bodyOf } from '../operations/events.js';
import { spell } from '../readable-json.js';
import type { Endpoint } from '../route.js';

const CHARACTERS_PER_WRITE = 65_536;

async function* plainTextOf(body: Buffer): AsyncGenerator<string> {
  const text = readableText(body);
  if (!opens(text[0])) return yield printableLines(text);
  let chunk = '';
  for (const piece of indentedPieces(text, spell)) {
    chunk += piece;
    if (chunk.length < CHARACTERS_PER_WRITE) continue;
    yield chunk;
    chunk = '';
    // This process may also be taking deliveries, which must not wait for a large payload.
    await setImmediate();
  }
  yield chunk;
}

export const showPlainText: Endpoint['handle'] = async (admin, request, response, disclosure) => {
  const body = await bodyOf(admin, idOf(request), disclosure);
  // The only failure left is a reader who closes the page.
  await pipeline(plainTextOf(body), response.type('text/plain')).catch(() => {});
};
