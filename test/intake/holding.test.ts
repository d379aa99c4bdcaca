import { expect, test } from 'vitest';
import { defineSource, hexSignature } from 'webhook-inbox';
import * as z from 'zod';
import { emitEvent } from '../../src/store/events/emitted.js';
import { recorder, startInbox } from '../support/inbox.js';
import { KEYS, portalBody, sign, talonicBody } from '../support/sender.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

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
  const sql = inbox.database.admin;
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
