import { gzipSync } from 'node:zlib';
import express from 'express';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { createInbox, defineSource, hexSignature } from 'webhook-inbox';
import * as z from 'zod';
import { withPrototypesOf } from '../../src/intake/http/server.js';
import { emitEvent } from '../../src/store/events/emitted.js';
import { recorder, startInbox, startMock } from '../support/inbox.js';
import { call, KEYS, portalBody, sign, signatureFor, talonicBody } from '../support/sender.js';
import { emptyStorage, ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

test('a signed delivery reaches a handler as an event, and is logged without its payload', async () => {
  const handler = recorder();
  const inbox = await startInbox({ handlers: { handler } });
  const body = portalBody({ eventId: 'one', taxId: 'private-123' });

  expect(await inbox.post('portal', body)).toMatchObject({ status: 200, body: { status: 'accepted' } });

  await inbox.settled();
  const [event] = handler.events;
  expect(handler.events).toEqual([
    {
      id: expect.any(String),
      type: 'portal:extraction',
      source: 'portal',
      dedupeKey: 'one',
      receivedAt: expect.any(Date),
      payload: JSON.parse(body),
      rawBody: Buffer.from(body),
      headers: {},
    },
  ]);
  expect(Math.abs(Date.now() - event.receivedAt)).toBeLessThan(30_000);
  expect(inbox.logs).toContainEqual(
    expect.objectContaining({ source: 'portal', type: event.type, eventId: event.id, outcome: 'accepted' }),
  );
  expect(JSON.stringify(inbox.logs)).not.toMatch(/private-123|whk_/);
});

test('a bad signature gets 401 with its cause, never the right digest, and stores nothing', async () => {
  const inbox = await startInbox();
  const body = portalBody();
  const right = sign(body);
  const cases = [
    [undefined, 'signature_missing'],
    ['', 'signature_missing'],
    [right.slice(2), 'signature_malformed'],
    [`${right}00`, 'signature_malformed'],
    [`${right.slice(2)}zz`, 'signature_malformed'],
    [sign(body, 'another key'), 'signature_mismatch'],
    [sign(body, KEYS.talonic), 'signature_mismatch'],
    [sign(`${body}\n`), 'signature_mismatch'],
  ];
  for (const [signature, code] of cases) {
    const answer = await inbox.post('portal', body, signature === undefined ? {} : { 'x-signature': signature });
    expect(answer).toMatchObject({ status: 401, body: { error: { code } } });
    expect(JSON.stringify([answer.body, inbox.logs])).not.toContain(right);
  }
  const other = await inbox.post('talonic', body, { 'x-talonic-signature': `t=1700000000,v1=${right}` });
  expect(other).toMatchObject({
    status: 401,
    body: { error: { message: expect.stringContaining('delivery destination') } },
  });
  expect((await inbox.post('portal', 'not JSON', { 'x-signature': right })).status).toBe(401);
  expect(await inbox.api.items('/events?type=*')).toEqual([]);
  expect(await inbox.api.items('/held')).toEqual([]);
});

test('a digest may be in either case, prefixed or not, by the current or the previous key', async () => {
  const inbox = await startInbox({ keys: { portal: ['new key', 'old key'], talonic: KEYS.talonic } });
  for (const spell of [(body) => sign(body, 'new key').toUpperCase(), (body) => `sha256=${sign(body, 'old key')}`]) {
    const body = portalBody();
    expect(
      (await inbox.post('portal', body, { 'x-signature': spell(body), 'content-type': 'text/plain; charset=latin1' }))
        .status,
    ).toBe(200);
  }
  const body = talonicBody('job.started');
  const digest = sign(body, KEYS.talonic);
  expect(
    (await inbox.post('talonic', body, { 'x-signature': digest, 'x-talonic-signature': sign('other') })).status,
  ).toBe(401);
  expect((await inbox.post('talonic', body, { 'x-signature': digest })).status).toBe(200);
});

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

test('a known key is a duplicate, and other bytes under it are held once as a conflict', async () => {
  const handler = recorder();
  const inbox = await startInbox({ handlers: { handler } });
  const answers = [];
  for (const note of ['first', 'first', 'second', 'second'])
    answers.push((await inbox.send({ eventId: 'same', note })).body.status);

  expect(answers).toEqual(['accepted', 'duplicate', 'duplicate', 'duplicate']);
  await inbox.settled();
  expect(handler.events.map(({ payload }) => payload.note)).toEqual(['first']);
  expect(await inbox.api.items('/held')).toMatchObject([{ reason: 'conflict', originalId: handler.events[0].id }]);
  expect((await inbox.post('talonic', talonicBody('job.started', {}, { delivery_id: 'same' }))).body.status).toBe(
    'accepted',
  );
});

test('an invalid delivery is held once, with its bytes, and does not use up its key', async () => {
  const inbox = await startInbox();
  const broken = talonicBody('run.completed', { records: 'none' }, { delivery_id: 'later' });
  const notUtf8 = Buffer.from(portalBody({ name: 'café' }), 'latin1');

  expect(await inbox.post('talonic', broken)).toMatchObject({
    status: 202,
    body: { status: 'held', issues: [{ path: 'data.records' }] },
  });
  expect((await inbox.post('talonic', broken)).status).toBe(202);
  const others = [
    '',
    '{"eventId":',
    '[1]',
    'null',
    '\0',
    portalBody({ eventId: 7 }),
    portalBody({ eventId: 'k'.repeat(1025) }),
    portalBody({ webhookType: 't'.repeat(5000) }),
  ];
  for (const body of [...others, notUtf8]) expect((await inbox.post('portal', body)).status).toBe(202);

  const held = await inbox.api.items('/held');
  expect(held).toHaveLength(others.length + 2);
  expect(await inbox.sql('select body from webhook_inbox.held where id = $1', [held[0].id])).toEqual([
    { body: notUtf8 },
  ]);
  const valid = talonicBody('run.completed', { records: [] }, { delivery_id: 'later' });
  expect((await inbox.post('talonic', valid)).body.status).toBe('accepted');
});

test('awkward keys, types and spellings arrive exactly, whether or not the job is read back from the database', async () => {
  const [direct, readBack] = [recorder(), recorder('*', { serialKey: (event) => event.dedupeKey })];
  const inbox = await startInbox({ handlers: { direct, readBack } });
  const longKey = Array.from({ length: 1024 }, (_, n) => String.fromCodePoint(0x20000 + n * 7)).join('');
  const keys = [
    'a',
    'a\0',
    'a\\u0000',
    'a\ud800',
    'a\ud801',
    'a\ufffd',
    'A',
    'a ',
    "'; drop table x; --",
    'é',
    'e\u0301',
    longKey,
  ];
  const bodies = [
    ...keys.map((eventId) => portalBody({ eventId })),
    portalBody({ webhookType: 'new\0\udc00"\\type' }),
    `\ufeff${portalBody()}`,
    '{ "eventId":"spaced",\r\n\t"_id":"x\\/y", "status":"s", "n":12345678901234567890.10, "9":0, "1":0 }\n',
  ];
  for (const body of bodies) expect((await inbox.post('portal', body)).body.status).toBe('accepted');

  await inbox.settled();
  for (const { events } of [direct, readBack]) {
    expect(events.map(({ rawBody }) => rawBody.toString()).sort()).toEqual(bodies.toSorted());
    expect(events.filter(({ dedupeKey, payload }) => dedupeKey !== payload.eventId)).toEqual([]);
    expect(events.map(({ type }) => type)).toContain('portal:new\0\udc00"\\type');
  }
});

test('for any payloads and any mix of repeats, each key reaches each handler once with the bytes that were sent', async () => {
  const handlers = { one: recorder(), other: recorder('portal:*', { concurrency: 1 }) };
  const inbox = await startInbox({ handlers });
  const delivery = fc.record({
    key: fc.string({ unit: 'binary', maxLength: 3 }),
    metadata: fc.jsonValue({ stringUnit: 'binary' }),
    copies: fc.integer({ min: 1, max: 4 }),
  });
  let run = 0;

  const property = fc.asyncProperty(fc.array(delivery, { maxLength: 12 }), async (deliveries) => {
    run++;
    const bodies = deliveries.flatMap(({ key, metadata, copies }) =>
      Array(copies).fill(portalBody({ eventId: `${run}/${key}`, metadata })),
    );
    const answers = await Promise.all(bodies.map((body) => inbox.post('portal', body)));
    const accepted = bodies.filter((_, index) => answers[index].body.status === 'accepted');
    await inbox.settled();

    expect(answers.filter(({ status }) => status !== 200)).toEqual([]);
    expect(accepted).toHaveLength(new Set(deliveries.map(({ key }) => key)).size);
    for (const { events } of Object.values(handlers)) {
      expect(
        events
          .splice(0)
          .map(({ rawBody }) => rawBody.toString())
          .sort(),
      ).toEqual(accepted.toSorted());
    }
  });
  await fc.assert(property, { seed: 20270103, numRuns: 30 });
});

test('one row that the database refuses does not fail the deliveries committed with it', async () => {
  const inbox = await startInbox();
  await inbox.sql(`alter table webhook_inbox.events add check (dedupe_key <> 'key-7')`);

  const answers = await Promise.all(Array.from({ length: 40 }, (_, n) => inbox.send({ eventId: `key-${n}` })));

  expect(answers.map(({ status }) => status)).toEqual(answers.map((_, n) => (n === 7 ? 503 : 200)));
  expect(answers[7].headers.get('retry-after')).toBe('5');
});

test("requests are born with Express's prototypes, so its swap changes nothing", () => {
  const app = express();
  const { IncomingMessage, ServerResponse } = withPrototypesOf(app);
  const request = new IncomingMessage(null);

  expect(Object.getPrototypeOf(request)).toBe(app.request);
  expect(Object.getPrototypeOf(new ServerResponse(request))).toBe(app.response);
  expect(request.app).toBe(app);
});

const byHeader = defineSource({
  secretEnv: 'SHOP_SECRET',
  signature: hexSignature('x-signature'),
  headers: ['x-id'],
  envelope: z.looseObject({ total: z.number() }),
  events: {},
  typeOf: () => 'order',
  dedupeKey: (_payload, { headers }) => headers['x-id'],
});
const startShop = async (options = {}) => {
  const inbox = await startInbox({ sources: { shop: byHeader }, keys: { shop: KEYS.portal }, ...options });
  const order = async (id, body) => (await inbox.post('shop', body, { 'x-id': id, 'x-signature': sign(body) })).status;
  return { ...inbox, order };
};

test('deliveries with one body and different ids are each held once, until an operator erases them', async () => {
  const { order, api } = await startShop();
  const heldReasons = async () => (await api.items('/held')).map(({ reason }) => reason).sort();
  expect(await Promise.all(['a', 'b', 'a'].map((id) => order(id, '{}')))).toEqual([202, 202, 202]);
  for (const body of ['{"total":1}', '{"total":2}', '{"total":2}']) for (const id of ['c', 'd']) await order(id, body);
  expect(await heldReasons()).toEqual(['conflict', 'conflict', 'invalid', 'invalid']);

  await api('/erase', { containing: '{}' });
  expect(await order('a', '{}')).toBe(202);
  expect(await heldReasons()).toEqual(['conflict', 'conflict']);
  await order('e', '{}');
  expect(await heldReasons()).toEqual(['conflict', 'conflict', 'invalid']);
});

test.runIf(ON_POSTGRES)('emitted conflicts with one body and different keys are each held once', async () => {
  const inbox = await startInbox();
  const sql = { query: async (text, values) => ({ rows: await inbox.sql(text, values) }) };
  for (const payload of [1, 2, 2]) for (const key of ['a', 'b']) await emitEvent(sql, { type: 'app:x', key, payload });

  expect(new Set((await inbox.api.items('/held')).map(({ originalId }) => originalId)).size).toBe(2);
  expect(await inbox.api.items('/held')).toHaveLength(2);
});

test.runIf(ON_POSTGRES)('held bytes that retention erased are kept when they are sent again', async () => {
  const first = await startShop({ retentionDays: 0.5 / 86_400 });
  await first.order('a', '{}');
  await eventually(async () => (await first.api.items('/held')).length === 0);
  await first.stop();

  const { order, api } = await startShop({ storage: first.storage });
  expect([await order('a', '{}'), await order('a', '{}')]).toEqual([202, 202]);
  expect(await api.items('/held')).toHaveLength(1);
});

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
  const inbox = createInbox({ ...(await emptyStorage()), keys: { portal: KEYS.portal }, logLevel: 'silent' });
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
