import { expect, test } from 'vitest';
import { portal, shopify, stripe, talonic, z } from 'webhook-inbox';
import { recorder, startInbox } from '../support/inbox.js';
import { deliver, newKeys, requestOf } from '../support/presets.js';
import { KEYS, talonicBody } from '../support/sender.js';
import { ON_POSTGRES } from '../support/storage.js';
import { API_KEY, extraction, startTalonicApi } from '../support/talonic-api.js';

const { keys: presetKeys } = newKeys();
const keys = { ...KEYS, stripe: presetKeys.stripe, shopify: presetKeys.shopify };
const NEVER = z.object({ never: z.string() });

import { startErp } from './seed.js';

test("release puts an invalid delivery through today's schemas", async () => {
  const strict = { ...talonic(), events: { 'job.started': z.object({ data: z.object({ job: z.string() }) }) } };
  const before = await startInbox({ sources: { talonic: strict } });
  const bodies = ['a', 'b'].map((note) => talonicBody('job.started', { note }, { delivery_id: 'same' }));
  for (const body of bodies) await before.post('talonic', body);
  const [second, first] = await before.api.items('/held');
  expect((await before.api(`/held/${first.id}/release`, {})).body).toMatchObject({
    status: 'held',
    issues: [{ path: 'data.job' }],
  });
  await before.stop();

  const handler = recorder();
  const inbox = await startInbox({ storage: before.storage, handlers: { handler } });
  const release = async ({ id }) => (await inbox.api(`/held/${id}/release`, {})).body.status;
  expect([await release(first), await release(first), await release(second)]).toEqual([
    'accepted',
    'duplicate',
    'conflict',
  ]);
  await inbox.settled();
  expect(handler.events.map(({ rawBody }) => rawBody.toString())).toEqual([bodies[0]]);
  expect(await inbox.api.items('/held')).toMatchObject([{ id: second.id, reason: 'conflict' }]);
});

test('releasing a conflict makes an event of its own, but not a second payment unless forced', async () => {
  const pay = recorder('*', { replayable: false });
  const inbox = await startInbox({ handlers: { pay } });
  for (const amount of [1, 2]) await inbox.send({ eventId: 'same', amount });
  const [{ id }] = await inbox.api.items('/held');

  expect(await inbox.api(`/held/${id}/release`, {})).toMatchObject({
    status: 409,
    body: { error: { code: 'not_replayable' } },
  });
  expect((await inbox.api(`/held/${id}/release`, { force: true })).body.status).toBe('accepted');
  await inbox.send({ eventId: 'same', amount: 2 });
  await inbox.settled();
  expect(pay.events.map(({ payload }) => payload.amount)).toEqual([1, 2]);
  expect(await inbox.api.items('/held')).toEqual([]);
});

test('a dismissed conflict stays put away when it is sent again, and keeps its bytes', async () => {
  const inbox = await startInbox();
  for (const amount of [1, 2]) await inbox.send({ eventId: 'same', amount });
  expect((await inbox.api('/dismiss', { held: true })).body.count).toBe(1);
  await inbox.send({ eventId: 'same', amount: 2 });

  expect(await inbox.api.items('/held')).toEqual([]);
  expect((await inbox.api('/status')).body.sources[0].held).toBe(0);
  expect((await inbox.api('/release', {})).body.count).toBe(0);
  expect(await inbox.api.items('/held?state=dismissed&containing="amount":2')).toMatchObject([{ state: 'dismissed' }]);
  expect((await inbox.api('/erase', { containing: '"amount":2' })).body.count).toBe(1);
});

test('a bulk release goes oldest first, names what it leaves, and never takes a conflict that nobody has seen', async () => {
  const before = await startInbox({ sources: { portal: { ...portal(), envelope: z.never() } } });
  for (const [n, eventId] of ['a', 'b', 'a'].entries()) await before.send({ eventId, n });
  await before.post('portal', 'not JSON');
  await before.stop();
  const handler = recorder('*', { serialKey: () => 'k' });
  const inbox = await startInbox({ storage: before.storage, handlers: { handler } });
  const [broken, third] = await inbox.api.items('/held');

  const { seenAt } = (await inbox.api('/release', { dryRun: true })).body;
  expect((await inbox.api('/release', { seenAt })).body).toMatchObject({
    count: 2,
    left: [
      { id: third.id, why: expect.stringContaining('as a conflict') },
      { id: broken.id, why: expect.stringContaining('still not valid') },
    ],
  });
  expect((await inbox.api('/release', { seenAt })).body.count).toBe(0);
  expect((await inbox.api(`/held/${third.id}/release`, { seenAt })).body.error.code).toBe('changed');
  await inbox.settled();
  expect(handler.events.map(({ payload }) => payload.n)).toEqual([0, 1]);
  expect((await inbox.api('/release', { kind: 'conflict' })).body).toMatchObject({ count: 1, conflicts: 1 });
});

test.runIf(ON_POSTGRES)(
  "release and dismiss tell a preset's duplicates from its conflicts as intake does",
  async () => {
    const invoice = stripe().sample('invoice.paid');
    const fromStripe = ({ url }, changes) =>
      deliver(url, requestOf('stripe:invoice.paid', keys.stripe, { payload: { ...invoice, ...changes } }));
    const strict = {
      stripe: stripe({ events: { 'invoice.paid': NEVER } }),
      shopify: shopify({ events: { 'orders/paid': NEVER } }),
    };
    const before = await startInbox({ keys, sources: strict });
    for (const pending_webhooks of [2, 1]) await fromStripe(before, { pending_webhooks });
    for (const shop of ['a', 'b']) {
      const headers = { 'x-shopify-shop-domain': shop, 'x-shopify-webhook-id': shop };
      await deliver(before.url, requestOf('shopify:orders/paid', keys.shopify, { payload: { id: 1 }, headers }));
    }
    await before.stop();

    const all = recorder();
    const inbox = await startInbox({
      keys,
      storage: before.storage,
      handlers: { all },
      sources: { stripe: stripe(), shopify: shopify() },
    });
    for (const _ of [1, 2]) await inbox.api('/release', {});
    await inbox.settled();
    expect(all.events.map(({ type }) => type).sort()).toEqual([
      'shopify:orders/paid',
      'shopify:orders/paid',
      'stripe:invoice.paid',
    ]);
    expect(await inbox.api.items('/held')).toEqual([]);

    await fromStripe(inbox, { livemode: true, pending_webhooks: 3 });
    await inbox.api('/dismiss', { held: true });
    await fromStripe(inbox, { livemode: true, pending_webhooks: 2 });
    await inbox.settled();
    expect(all.events.slice(1).map(({ headers }) => headers['x-shopify-shop-domain'])).toEqual(['a', 'b']);
    expect(await inbox.api.items('/held')).toEqual([]);
  },
);

test.runIf(ON_POSTGRES)('catch-up does not make an extraction that was held and then erased', async () => {
  const api = await startTalonicApi({ extractions: [1, 2].map((n) => extraction(n)) });
  const all = recorder();
  const inbox = await startInbox({
    handlers: { all },
    sources: { talonic: talonic({ api: { apiKey: API_KEY, baseUrl: api.url } }) },
  });
  await inbox.post(
    'talonic',
    talonicBody('extraction.complete', { document_id: 'doc_1', extraction_id: 'ext_1', field_count: {} }),
  );
  await inbox.api('/erase', { containing: 'ext_1' });
  await inbox.api('/catch-up', { source: 'talonic', since: '2025-01-01' });

  await inbox.settled();
  expect(all.events.map(({ payload }) => payload.data.extraction_id)).toEqual(['ext_2']);
});

test("a release's preview foresees the copies that have come since, and stores no event", async () => {
  const required = ['total'];
  const post = recorder('erp:*');
  const inbox = await startErp(required, { handlers: { post } });
  for (const id of ['corrected', 'resent', 'twin']) await inbox.send({ id });
  await inbox.send({ id: 'twin', note: 'second' });
  await inbox.send({ id: 'corrected', total: 5 });
  required.pop();
  await inbox.send({ id: 'resent' });

  const preview = (await inbox.api('/release', { dryRun: true })).body;
  const foreseen = { count: 2, duplicates: 1, leftCount: 2, left: [{ code: 'conflict' }, { code: 'conflict' }] };
  expect(preview).toMatchObject(foreseen);
  expect(await inbox.api.items('/held?kind=invalid')).toHaveLength(4);
  expect(await inbox.api.items('/events?source=erp')).toHaveLength(2);
  expect((await inbox.api('/release', { seenAt: preview.seenAt })).body).toMatchObject(foreseen);
  await inbox.settled();
  expect(post.events.map(({ payload }) => payload.id).sort()).toEqual(['corrected', 'resent', 'twin']);
});
