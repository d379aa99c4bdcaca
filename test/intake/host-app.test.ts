// What the apps in test/frameworks do not show: bytes that the host has kept, and Fetch requests that no server makes.
import { buffer } from 'node:stream/consumers';
import express from 'express';
import { expect, onTestFinished, test } from 'vitest';
import { createInbox } from 'webhook-inbox';
import { createLog } from '../../src/telemetry/log.js';
import { gate, startMock } from '../support/inbox.js';
import { KEYS, portalBody, post, signatureFor } from '../support/sender.js';
import { migratedStorage } from '../support/storage.js';

const MAX_BODY_BYTES = 2048;
const TOKEN = 't'.repeat(32);

async function makeInbox(options) {
  const logs = [];
  const inbox = createInbox({
    ...(await migratedStorage()),
    keys: { portal: KEYS.portal },
    urlTokens: { portal: TOKEN },
    maxBodyBytes: MAX_BODY_BYTES,
    shutdownSeconds: 0,
    log: createLog('info', { write: (line) => logs.push(line) }),
    ...options,
  });
  onTestFinished(inbox.stop);
  return { inbox, logs };
}

const requestOf = (body, headers, path = `/webhooks/portal/${TOKEN}`) =>
  new Request(`http://app.test${path}`, { method: 'POST', body, headers, duplex: 'half' });

async function outcomeOf(answering) {
  const response = await answering;
  const { status, error } = await response.json();
  return `${response.status} ${status ?? error.code}`;
}

test('bytes that the host has kept are verified and limited, and other forms of a body are refused', async () => {
  const { inbox } = await makeInbox();
  await inbox.start();
  const KEEPERS = {
    rawBody: (bytes) => ({ rawBody: bytes, body: {} }),
    body: (bytes) => ({ body: bytes }),
    text: (bytes) => ({ rawBody: String(bytes) }),
    parsed: (bytes) => ({ body: JSON.parse(bytes) }),
    rewritten: (bytes) => ({ rawBody: Buffer.from(JSON.stringify(JSON.parse(bytes))) }),
  };
  const { url } = await startMock(async (request, response) => {
    const kept = KEEPERS[request.url.split('/')[1]](await buffer(request));
    inbox.router(Object.assign(request, kept), response);
  });
  const send = (keeper, body = `${portalBody({ name: 'é' })} `, headers = signatureFor('portal', body)) =>
    outcomeOf(fetch(`${url}/${keeper}/webhooks/portal`, { method: 'POST', body, headers, duplex: 'half' }));
  const anySignature = signatureFor('portal', '');

  expect({
    rawBody: await send('rawBody'),
    body: await send('body'),
    text: await send('text'),
    forged: await send('rawBody', portalBody(), anySignature),
    tooLarge: await send('body', new Blob([Buffer.alloc(MAX_BODY_BYTES + 1)]).stream(), anySignature),
    // These three bytes become U+FFFD, which also has three bytes.
    notUtf8: await send('text', Buffer.from([0xf0, 0x9f, 0x98])),
    parsed: await send('parsed'),
    rewritten: await send('rewritten'),
  }).toEqual({
    rawBody: '200 accepted',
    body: '200 accepted',
    text: '200 accepted',
    forged: '401 signature_mismatch',
    tooLarge: '413 body_too_large',
    notUtf8: '503 body_consumed',
    parsed: '503 body_consumed',
    rewritten: '503 body_consumed',
  });
});

test('the router works behind express.raw()', async () => {
  const { inbox } = await makeInbox();
  await inbox.start();
  const { url } = await startMock(express().use(express.raw({ type: '*/*' }), inbox.router));
  expect((await post(url, 'portal', portalBody())).body).toEqual({ status: 'accepted' });
});

test('fetch refuses a body that is used, cut short, broken or endless, and stores none of them', async () => {
  const { inbox, logs } = await makeInbox();
  await inbox.start();
  const used = requestOf(portalBody());
  await used.text();
  const broken = new ReadableStream({ pull: (stream) => stream.error(new Error('The sender hung up.')) });
  let isOver = false;
  const endless = new ReadableStream({
    pull: (stream) => (isOver ? stream.error(new Error('The sender hung up.')) : stream.enqueue(new Uint8Array(1024))),
  });

  expect({
    used: await outcomeOf(inbox.fetch(used)),
    cutShort: await outcomeOf(inbox.fetch(requestOf('{"_id":', { 'content-length': '100' }))),
    broken: await outcomeOf(inbox.fetch(requestOf(broken))),
    endless: await outcomeOf(inbox.fetch(requestOf(endless))),
    // This answer needs the database, so the endless body has not blocked the process.
    none: await outcomeOf(inbox.fetch(requestOf(undefined))),
  }).toEqual({
    used: '503 body_consumed',
    cutShort: '503 body_consumed',
    broken: '400 upload_aborted',
    endless: '413 body_too_large',
    none: '202 held',
  });
  isOver = true;
  expect(logs.join()).toContain('proxy.ts or middleware.ts');
});

test('fetch answers 503 before the start, to an upload that a stop interrupts, and after the stop', async () => {
  const { inbox } = await makeInbox();
  const send = (body = portalBody()) => outcomeOf(inbox.fetch(requestOf(body)));
  const before = await send();
  await inbox.start();
  const reading = gate();
  const interrupted = send(new ReadableStream({ pull: () => reading.open() }, { highWaterMark: 0 }));
  await reading.opened;
  await inbox.stop();

  expect([before, await interrupted, await send()]).toEqual(Array(3).fill('503 stopping'));
});

test('a worker takes no deliveries', async () => {
  const { inbox } = await makeInbox({ role: 'worker' });
  await inbox.start();
  const { url } = await startMock(express().use(inbox.router, (_request, response) => response.json('the app')));

  expect(await outcomeOf(inbox.fetch(requestOf(portalBody())))).toBe('404 not_found');
  expect((await post(url, 'portal', portalBody())).body).toBe('the app');
});

test("a framework's own request object is refused with the fix", async () => {
  const inbox = createInbox({ databaseUrl: 'postgres://localhost/unused', keys: KEYS });
  await expect(inbox.fetch({ req: {} })).rejects.toThrow('c.req.raw');
  expect(() => inbox.router({ raw: {} }, { raw: {} })).toThrow('request.raw and reply.raw');
});
