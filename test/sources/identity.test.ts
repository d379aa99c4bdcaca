// Which deliveries are one event, for the senders whose dedupe key alone does not say.
import { hash } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { github, twilio, z } from 'webhook-inbox';
import { startInbox } from '../support/inbox.js';
import { deliver, newKeys, PUBLIC_URL, presets, requestOf } from '../support/presets.js';
import { KEYS, talonicBody } from '../support/sender.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const { keys } = newKeys();
const sha256 = (text) => hash('sha256', text);

async function start({ sources, ...options } = {}) {
  const handled = [];
  const handler = { on: '*', handle: (event, { idempotencyKey }) => void handled.push({ ...event, idempotencyKey }) };
  const inbox = await startInbox({
    sources: { github: presets.github, shopify: presets.shopify, twilio: presets.twilio, ...sources },
    keys: { ...KEYS, ...keys },
    publicUrl: PUBLIC_URL,
    handlers: { handler },
    ...options,
  });
  const send = async (type, parts) =>
    (await deliver(inbox.url, requestOf(type, keys[type.split(':')[0]], parts))).outcome;
  return {
    ...inbox,
    async handled() {
      await inbox.settled();
      return handled.toSorted((a, b) => a.id.localeCompare(b.id));
    },
    held: async () => (await inbox.api.items('/held')).map(({ reason }) => reason),
    talonic: async (...parts) => (await inbox.post('talonic', talonicBody(...parts))).body.status,
    github: (id, payload = '{"action":"removed"}') =>
      send('github:member', { payload, headers: { 'x-github-delivery': id } }),
    shopify: (id, shop) =>
      send('shopify:locales/update', {
        payload: '{"locale":"fr"}',
        headers: { 'x-shopify-webhook-id': id, 'x-shopify-shop-domain': shop },
      }),
    twilio: (query, payload = 'CallSid=CA1&Digits=1') => send('twilio:callback', { payload, query }),
  };
}

/** Stores an event with the dedupe key and the content hash that 0.2.0 gives it. */
function storeAsReleased(inbox, type, key, body, content) {
  return inbox.sql(
    `insert into webhook_inbox.events (id, key_hash, size, source, type, dedupe_key, body_hash, body, content_hash, indexed)
     values (webhook_inbox.id_at(clock_timestamp()) + nextval('webhook_inbox.id_counter'), webhook_inbox.hash_key($1 || ':' || $3), length($4::bytea), $1::text, $2, $3::text,
       sha256($4), $4, decode($5, 'hex'), true)`,
    [type.split(':')[0], type, key, Buffer.from(body), content && sha256(JSON.stringify(content))],
  );
}

describe('Talonic', () => {
  const extraction = { document_id: 'doc', extraction_id: 'ext', field_count: 4 };
  const run = (total, id = 'run') => ({ run_id: id, records: [{ data: { vendor: 'a', total } }] });

  test('a result that comes to two targets is one event, and other data under its id is another', async () => {
    const inbox = await start();
    const reordered = { records: [{ data: { total: 1, vendor: 'a' } }], run_id: 'run' };

    expect({
      extraction: await inbox.talonic('extraction.complete', extraction, { delivery_id: 'first' }),
      itsCopy: await inbox.talonic('extraction.complete', extraction, { timestamp: '2027-01-01T00:00:01Z' }),
      otherFields: await inbox.talonic('extraction.complete', { ...extraction, field_count: 5 }),
      run: await inbox.talonic('run.completed', run(1)),
      reorderedCopy: await inbox.talonic('run.completed', reordered),
      otherRows: await inbox.talonic('run.completed', run(2)),
      copyOfOtherRows: await inbox.talonic('run.completed', run(2)),
    }).toEqual({
      extraction: 'accepted',
      itsCopy: 'duplicate',
      otherFields: 'accepted',
      run: 'accepted',
      reorderedCopy: 'duplicate',
      otherRows: 'accepted',
      copyOfOtherRows: 'duplicate',
    });
    const handled = await inbox.handled();
    expect(handled).toHaveLength(4);
    expect(handled[0].dedupeKey).toBe('first');
    expect(await inbox.held()).toEqual([]);
  });

  test('equal data is no duplicate for other types, or for a run without an id', async () => {
    const inbox = await start();
    for (const [event, data] of [
      ['extraction.failed', extraction],
      ['run.completed', run(1, null)],
    ]) {
      expect([await inbox.talonic(event, data), await inbox.talonic(event, data)]).toEqual(['accepted', 'accepted']);
    }
  });

  test('other data under a known delivery id is held, and its release makes one event', async () => {
    const inbox = await start();
    for (const total of [1, 2]) await inbox.talonic('run.completed', run(total), { delivery_id: 'same' });
    const [conflict] = await inbox.api.items('/held');
    await inbox.api(`/held/${conflict.id}/release`, {});

    expect(await inbox.talonic('run.completed', run(2))).toBe('duplicate');
    expect((await inbox.handled()).map(({ payload }) => payload.data.records[0].data.total)).toEqual([1, 2]);
  });

  test('both copies of a result are duplicates of the event that catch-up made', async () => {
    const inbox = await start();
    await inbox.talonic('extraction.complete', { ...extraction, field_count: null }, { caught_up: true });
    for (const _copy of [1, 2]) expect(await inbox.talonic('extraction.complete', extraction)).toBe('duplicate');
    expect(await inbox.handled()).toHaveLength(1);
  });

  test('a delivery that 0.2.0 stored is still a duplicate', async () => {
    const inbox = await start();
    const body = talonicBody('run.completed', run(1), { delivery_id: 'old' });
    await storeAsReleased(inbox, 'talonic:run.completed', 'old', body);

    expect((await inbox.post('talonic', body)).body.status).toBe('duplicate');
    expect({ handled: await inbox.handled(), held: await inbox.held() }).toEqual({ handled: [], held: [] });
  });
});

describe('GitHub and Shopify', () => {
  test('a known body under a new delivery id is a separate event, with an idempotency key of its own', async () => {
    const inbox = await start();
    for (const expected of ['accepted', 'duplicate']) {
      for (const id of ['a', 'b', 'c']) expect(await inbox.github(id)).toBe(expected);
      for (const shop of ['a', 'b']) expect(await inbox.shopify(`id-${shop}`, shop)).toBe(expected);
    }

    const handled = await inbox.handled();
    expect(handled.map(({ headers }) => headers['x-github-delivery'] ?? headers['x-shopify-shop-domain'])).toEqual([
      ...['a', 'b', 'c'],
      ...['a', 'b'],
    ]);
    expect(new Set(handled.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(5);
    expect(await inbox.held()).toEqual([]);
  });

  test("under the user's own dedupe key, other content is still a conflict", async () => {
    const inbox = await start({ sources: { github: github({ dedupeKey: ({ action }) => action }) } });
    for (const id of ['a', 'b']) await inbox.github(id);
    expect(await inbox.held()).toEqual(['conflict']);
  });

  test('a delivery that was held as a conflict stays one event, whether it was released or not', async () => {
    const holding = await start({ sources: { github: github({ holdRepeatedBodies: true }) } });
    for (const id of ['a', 'held', 'released']) await holding.github(id);
    const [newest] = await holding.api.items('/held');
    await holding.api(`/held/${newest.id}/release`, {});
    expect(await holding.handled()).toHaveLength(2);
    await holding.stop();

    const inbox = await start({ storage: holding.storage });
    for (const id of ['a', 'held', 'released']) expect(await inbox.github(id), id).toBe('duplicate');
    expect({ handled: await inbox.handled(), held: await inbox.held() }).toEqual({ handled: [], held: ['conflict'] });
  });

  test('a delivery that 0.2.0 stored is still a duplicate', async () => {
    const inbox = await start();
    const [member, locale] = ['{"action":"removed"}', '{"locale":"fr"}'];
    await storeAsReleased(inbox, 'github:member', sha256(member), member, [sha256(member), 'member', 'a']);
    const content = [sha256(locale), 'locales/update', 'id', 'shop', null];
    await storeAsReleased(inbox, 'shopify:locales/update', `locales/update:${sha256(locale)}`, locale, content);

    expect([await inbox.github('a'), await inbox.shopify('id', 'shop')]).toEqual(['duplicate', 'duplicate']);
    expect([await inbox.github('b'), await inbox.shopify('new', 'shop')]).toEqual(['accepted', 'accepted']);
    expect(await inbox.held()).toEqual([]);
  });
});

describe('Twilio', () => {
  test('the same fields under another query are a separate event, and the handler sees the query', async () => {
    const inbox = await start();
    for (const expected of ['accepted', 'duplicate']) {
      for (const query of ['order=1&tag=a+b&tag=%C3%BC', 'order=2', ''])
        expect(await inbox.twilio(query)).toBe(expected);
    }
    expect(await inbox.twilio('order=%32', 'Digits=%31&CallSid=CA1')).toBe('duplicate');

    expect((await inbox.handled()).map(({ headers, query }) => ({ headers, query }))).toEqual([
      { headers: {}, query: { order: '1', tag: ['a b', 'ü'] } },
      { headers: {}, query: { order: '2' } },
      { headers: {}, query: {} },
    ]);
    expect(await inbox.held()).toEqual([]);
  });

  test('a query that the signature does not cover reaches no handler, and makes no second event', async () => {
    const inbox = await start();
    const fromGitHub = requestOf('github:push', keys.github);
    await deliver(inbox.url, { ...fromGitHub, path: `${fromGitHub.path}?order=1` });
    const json = requestOf('twilio:callback', keys.twilio, { payload: '{}', query: 'order=1' });
    const outcomeAt = async (path) => (await deliver(inbox.url, { ...json, path })).outcome;

    expect(await outcomeAt(json.path)).toBe('accepted');
    expect(await outcomeAt(json.path.replace(/\w{64}/, '0'.repeat(64)))).toBe('duplicate');
    expect(await outcomeAt(`${json.path}${'&'.repeat(1_000)}&admin=1`)).toBe('signature_mismatch');
    expect((await inbox.handled()).map(({ query }) => query.order)).toEqual([undefined, '1']);
  });

  test('the query survives a wrong key, a failed schema and an export', async () => {
    const wrongKey = await start({ keys: { twilio: 'not-the-auth-token' } });
    for (const query of ['order=1', 'order=2']) await wrongKey.twilio(query);
    await wrongKey.stop();
    const { storage } = wrongKey;
    const strict = await start({ storage, sources: { twilio: twilio({ events: { callback: z.never() } }) } });
    await eventually(async () => (await strict.held()).length === 2);
    await strict.stop();

    const inbox = await start({ storage });
    for (const { id } of (await inbox.api.items('/held')).reverse()) await inbox.api(`/held/${id}/release`, {});
    expect((await inbox.handled()).map(({ query }) => query)).toEqual([{ order: '1' }, { order: '2' }]);

    for (const { headers, body } of await inbox.sql(
      'select headers, body from webhook_inbox.events where source = $1',
      ['twilio'],
    )) {
      const again = requestOf('twilio:callback', keys.twilio, { payload: String(body), headers });
      expect((await deliver(inbox.url, again)).outcome).toBe('duplicate');
    }
  });

  test('a delivery that 0.2.0 stored without its query is still a duplicate', async () => {
    const inbox = await start();
    await storeAsReleased(inbox, 'twilio:callback', sha256('CallSidCA1Digits1'), 'CallSid=CA1&Digits=1');

    expect(await inbox.twilio('order=1')).toBe('duplicate');
    expect({ handled: await inbox.handled(), held: await inbox.held() }).toEqual({ handled: [], held: [] });
  });
});

test.runIf(ON_POSTGRES)('copies that reach two replicas at once make exactly their events', async () => {
  const first = await start();
  const replicas = [first, await start({ storage: first.storage })];
  const rounds = Array.from({ length: 20 }, (_, n) => n);

  const outcomes = await Promise.all(
    rounds.flatMap((n) =>
      replicas.flatMap((replica) => [
        replica.talonic('run.completed', { run_id: `run_${n}`, records: [] }),
        ...['a', 'b', 'c'].map((id) => replica.github(id, `{"n":${n}}`)),
      ]),
    ),
  );

  const count = (wanted) => outcomes.filter((outcome) => outcome === wanted).length;
  expect({ accepted: count('accepted'), duplicate: count('duplicate') }).toEqual({ accepted: 80, duplicate: 80 });
  expect(await first.settled()).toHaveLength(80);
  expect(await first.held()).toEqual([]);
});

test('a Talonic result under a new delivery id is an event, although the same data was once a conflict', async () => {
  const inbox = await start();
  const send = (delivery_id, total) =>
    inbox.talonic('run.completed', { run_id: 'run', records: [{ data: { total } }] }, { delivery_id });

  expect([await send('a', 1), await send('a', 2), await send('b', 2)]).toEqual(['accepted', 'duplicate', 'accepted']);
});

test.runIf(ON_POSTGRES)(
  'the release of a repeated GitHub event that another replica held makes no second event',
  async () => {
    const inbox = await start();
    const holding = await start({
      storage: inbox.storage,
      sources: { github: github({ holdRepeatedBodies: true }) },
      handlers: {},
    });
    for (const id of ['a', 'b']) await inbox.github(id);
    await holding.github('b');
    expect(await inbox.held()).toEqual(['conflict']);

    await inbox.api('/release', {});
    expect((await inbox.handled()).map(({ headers }) => headers['x-github-delivery'])).toEqual(['a', 'b']);
    expect(await inbox.held()).toEqual([]);
  },
);
