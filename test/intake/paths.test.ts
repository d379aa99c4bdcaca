import express from 'express';
import { expect, onTestFinished, test } from 'vitest';
import { createInbox } from 'webhook-inbox';
import { startInbox, startMock } from '../support/inbox.js';
import { call, KEYS, portalBody, signatureFor } from '../support/sender.js';
import { migratedStorage } from '../support/storage.js';
import { eventually } from '../support/wait.js';

test('a URL that can mean only one source is accepted, and other paths are noted without their tokens', async () => {
  const inbox = await startInbox();
  const token = 'secret-token-'.repeat(3);
  const deliver = (path, body = portalBody()) =>
    call(inbox.url + path, { method: 'POST', body, headers: signatureFor('portal', body) });
  const near = [
    '//webhooks/portal',
    '/webhooks//portal/',
    '/Webhooks/Portal',
    '/webhooks/portal%20',
    '/webhooks/portal.',
  ];
  for (const path of [...near, '/webhook/portal?a=1', '/api/webhooks/portal', '/webhooks/webhooks/portal'])
    expect([path, (await deliver(path)).body.status]).toEqual([path, 'accepted']);
  expect((await deliver('/webhooks/portal')).headers.get('keep-alive')).toBe('timeout=620');

  const paths = async () => (await inbox.sql('select path from webhook_inbox.wrong_paths')).map(({ path }) => path);
  const wrong = ['/', `/hooks/${token}`, `/webhooks/talonic/${token}`, `/webhooks/protal/secret?${token}`, "/it's"];
  for (const path of wrong) expect((await deliver(path)).status).toBe(404);
  const shown = ['/', '/hooks/…', '/it?s', '/webhooks/protal/…', '/webhooks/talonic/…'];
  await eventually(async () => (await paths()).length === 5);
  expect((await paths()).sort()).toEqual(shown);

  for (let n = 0; n < 100; n++)
    await call(`${inbox.url}/scan-${n}`, { method: 'POST', headers: { 'content-type': 'application/json' } });
  await eventually(async () => (await paths()).length === 20);
  expect(await paths()).toEqual(expect.arrayContaining(shown));
  expect(JSON.stringify(inbox.logs)).not.toContain('secret');
});

test("a mounted router passes on whatever is not its own sources' URL", async () => {
  const inbox = createInbox({ ...(await migratedStorage()), keys: { portal: KEYS.portal }, logLevel: 'silent' });
  onTestFinished(inbox.stop);
  const { url } = await startMock(
    express().use(inbox.router, (_request, response) => response.json({ status: 'own' })),
  );
  const deliver = async (path, body = portalBody()) =>
    (await call(url + path, { method: 'POST', body, headers: signatureFor('portal', body) })).body.status;

  expect(await deliver('/webhooks/stripe')).toBe('own');
  await inbox.start();
  for (const path of ['/webhooks/stripe', '/webhooks/portal/settings', '/api/webhooks/portal', '/webhooks/%E0%A4'])
    expect([path, await deliver(path)]).toEqual([path, 'own']);
  expect(await deliver('//webhooks/portal')).toBe('accepted');
});
