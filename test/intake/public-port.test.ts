import { gzipSync } from 'node:zlib';
import express from 'express';
import { expect, test } from 'vitest';
import { withPrototypesOf } from '../../src/intake/http/server.js';
import { startInbox } from '../support/inbox.js';
import { call, KEYS, portalBody, signatureFor } from '../support/sender.js';

test('the public port answers everything else in JSON, and serves nothing more', async () => {
  const inbox = await startInbox({ keys: { portal: KEYS.portal }, maxBodyBytes: 500 });
  const body = portalBody();
  const status = async (path, init?) => (await call(inbox.url + path, init)).status;

  expect([await status('/healthz'), await status('/readyz')]).toEqual([200, 200]);
  for (const path of ['/', '/metrics', '/api/events', '/webhooks/', '/webhooks/%E0%A4'])
    expect(await status(path)).toBe(404);
  for (const source of ['nobody', 'talonic', 'inbox', '__proto__'])
    expect((await inbox.post(source, body)).status).toBe(404);
  for (const method of ['GET', 'PUT', 'OPTIONS']) expect(await status('/webhooks/portal', { method })).toBe(405);
  expect((await inbox.post('portal', body.padEnd(501))).status).toBe(413);
  expect((await inbox.post('portal', body.padEnd(500))).status).toBe(200);
  const zipped = gzipSync(body);
  expect(
    (await inbox.post('portal', zipped, { ...signatureFor('portal', zipped), 'content-encoding': 'gzip' })).status,
  ).toBe(415);
  expect(
    (await inbox.post('portal', body, { ...signatureFor('portal', body), 'content-encoding': 'Identity' })).status,
  ).toBe(200);
});

test("requests are born with Express's prototypes, so its swap changes nothing", () => {
  const app = express();
  const { IncomingMessage, ServerResponse } = withPrototypesOf(app);
  const request = new IncomingMessage(null);

  expect(Object.getPrototypeOf(request)).toBe(app.request);
  expect(Object.getPrototypeOf(new ServerResponse(request))).toBe(app.response);
  expect(request.app).toBe(app);
});
