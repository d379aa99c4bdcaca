import { expect, test } from 'vitest';
import { recorder, startInbox } from '../support/inbox.js';
import { portalBody, post } from '../support/sender.js';
import { openUpload } from '../support/socket.js';

const MB = 1_000_000;

test('a body over the limit gets 413 before it has ended, whether declared or chunked', async () => {
  const { url } = await startInbox({ maxBodyBytes: 1_000 });
  const chunked = openUpload(url, { 'transfer-encoding': 'chunked' });
  chunked.socket.write(`3e9\r\n${'x'.repeat(1_001)}\r\n`);

  expect([await openUpload(url, { 'content-length': 1_001 }).status(), await chunked.status()]).toEqual([413, 413]);
  expect((await post(url, 'portal', 'x'.repeat(20 * MB))).status).toBe(413);
});

test('JSON nested 50,000 deep is accepted and handled', async () => {
  const handler = recorder();
  const inbox = await startInbox({ handlers: { handler, serial: recorder('*', { serialKey: () => 'a' }) } });
  const body = portalBody({ metadata: 0 }).replace(
    '"metadata":0',
    `"metadata":${'['.repeat(50_000)}${']'.repeat(50_000)}`,
  );

  expect((await inbox.post('portal', body)).status).toBe(200);
  expect(await inbox.settled()).toMatchObject([{ state: 'done' }, { state: 'done' }]);
  expect(handler.events[0].rawBody.toString()).toBe(body);
});

test('a signed 30 MB body is accepted and handled', { tags: 'slow' }, async () => {
  const handler = recorder('*', { serialKey: () => 'a' });
  const inbox = await startInbox({ handlers: { handler } });

  expect((await inbox.send({ text: 'scanned text '.repeat((30 * MB) / 13) })).status).toBe(200);
  await inbox.settled(60_000);
  expect(handler.events.map(({ rawBody }) => Math.round(rawBody.length / MB))).toEqual([30]);
});
