// Where an operator's action meets another feature.
import { describe, expect, test } from 'vitest';
import { shopify, stripe, talonic, z } from 'webhook-inbox';
import { recorder, startInbox } from '../support/inbox.js';
import { deliver, newKeys, requestOf } from '../support/presets.js';
import { KEYS, portalBody, sign, talonicBody } from '../support/sender.js';
import { ON_POSTGRES } from '../support/storage.js';
import { API_KEY, extraction, startTalonicApi } from '../support/talonic-api.js';
import { eventually, sleep } from '../support/wait.js';

const { keys: presetKeys } = newKeys();
const keys = { ...KEYS, stripe: presetKeys.stripe, shopify: presetKeys.shopify };
const NEVER = z.object({ never: z.string() });
const heldBodies = async (inbox) =>
  (
    await inbox.sql(
      `select convert_from(body, 'UTF8') as body from webhook_inbox.held where body is not null order by id`,
    )
  ).map(({ body }) => body);

describe.runIf(ON_POSTGRES)('release and dismiss', () => {
  test("tell a preset's duplicates from its conflicts as intake does", async () => {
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
    expect(all.events.map(({ type }) => type)).toEqual(['stripe:invoice.paid', 'shopify:orders/paid']);
    expect(await inbox.api.items('/held')).toMatchObject([{ source: 'shopify', reason: 'conflict' }]);

    await inbox.api('/release', { kind: 'conflict' });
    await fromStripe(inbox, { livemode: true, pending_webhooks: 3 });
    await inbox.api('/dismiss', { held: true });
    await fromStripe(inbox, { livemode: true, pending_webhooks: 2 });
    await inbox.settled();
    expect(all.events.slice(1).map(({ headers }) => headers['x-shopify-shop-domain'])).toEqual(['a', 'b']);
    expect(await inbox.api.items('/held')).toEqual([]);
  });

  test('keep catch-up from making an extraction that came and was held', async () => {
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
});

describe.runIf(ON_POSTGRES)('erasure and retention', () => {
  test("leave another customer's emitted conflicts, whether they share its bytes or its key", async () => {
    const decide = {
      on: 'portal:*',
      handle: ({ payload: { key, out } }, { emit }) => emit('app:decision', out, { key }),
    };
    const inbox = await startInbox({ handlers: { decide } });
    const send = (customer, key, out) => inbox.send({ customer, key, out }).then(() => inbox.settled());
    await send('cust_42', 'own', true);
    await send('cust_42', 'shared', 5);
    await send('cust_7', 'other', false);
    await send('cust_7', 'other', true);
    await send('cust_7', 'shared', 8);

    expect((await inbox.api('/erase', { containing: '"cust_42"' })).body).toMatchObject({ emitted: 2 });
    await send('cust_9', 'shared', 9);
    expect(await heldBodies(inbox)).toEqual(['true', '8', '9']);
  });

  test("leave a part whose group's job is unfinished", async () => {
    const inbox = await startInbox({ handlers: { summarise: recorder('inbox:group.complete') } });
    await inbox.api('/handlers/summarise/pause', {});
    await inbox.send({
      customer: 'cust_42',
      extractionGroupId: 'zip',
      extractionGroupIndex: 0,
      extractionGroupTotal: 1,
    });

    expect((await inbox.api('/erase', { containing: '"cust_42"' })).body).toMatchObject({ count: 0, leftCount: 1 });
  });

  test('spare what waits for the first worker, and then take the keys of emitted events too', async () => {
    const retentionDays = 0.00001;
    const receiver = await startInbox({ role: 'receiver', retentionDays });
    await receiver.send({ name: 'Maria' });
    await sleep(2_500);
    const save = { on: 'portal:*', handle: ({ payload }, { emit }) => emit('app:saved', 1, { key: payload.name }) };
    const worker = await startInbox({ storage: receiver.storage, handlers: { save } });
    expect(await worker.settled()).toMatchObject([{ state: 'done' }]);

    await worker.sql('delete from webhook_inbox.awaiting_handlers');
    const [{ dedupe_key }] = await eventually(async () => {
      const rows = await worker.sql(
        `select dedupe_key from webhook_inbox.events where source = 'app' and erased_by is not null`,
      );
      return rows.length > 0 && rows;
    });
    expect(dedupe_key).toBe('');
  });
});

test.runIf(ON_POSTGRES)('a part that comes in late from its seal does not displace a newer one', async () => {
  const statuses = [];
  const summarise = {
    on: 'inbox:group.*',
    async handle(_event, { parts }) {
      for await (const { payload } of parts()) statuses.push(payload.status);
    },
  };
  const inbox = await startInbox({ handlers: { summarise } });
  const sealed = async () => (await inbox.sql('select from webhook_inbox.unverified')).length;
  const place = { extractionGroupId: 'zip', extractionGroupIndex: 0, extractionGroupTotal: 1 };
  const body = portalBody({ ...place, status: 'Failed' });
  await inbox.post('portal', body, { 'x-signature': sign(body, 'whk_old') });
  await eventually(sealed);
  await inbox.send(place);
  await startInbox({ storage: inbox.storage, handlers: { summarise }, keys: { portal: [KEYS.portal, 'whk_old'] } });
  await eventually(async () => !(await sealed()));

  await inbox.settled();
  expect(statuses).toEqual(['Processed']);
});

test.runIf(ON_POSTGRES)(
  "a replay also takes a serial key's job that finished after the count, so the newest ends last",
  async () => {
    const track = recorder('portal:*', { serialKey: ({ payload }) => payload._id });
    const inbox = await startInbox({ handlers: { track } });
    // It does not have the handler's code.
    const { api } = await startInbox({ storage: inbox.storage, role: 'receiver' });
    const send = (status) => inbox.send({ status }).then(() => inbox.settled());
    const filter = { state: 'done', handler: 'track' };
    await send('Queued');
    const { seenAt, actionId } = (await api('/replay', { ...filter, dryRun: true })).body;
    await send('Processed');
    await api('/replay', { ...filter, seenAt, actionId });

    await inbox.settled();
    expect(track.events.map(({ payload }) => payload.status)).toEqual(['Queued', 'Processed', 'Queued', 'Processed']);
  },
);
