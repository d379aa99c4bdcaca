import { Webhook } from 'standardwebhooks';
import { expect, test } from 'vitest';
import { createInbox, github, shopify, standardWebhooks, stripe, z } from 'webhook-inbox';
import { createTestInbox } from 'webhook-inbox/testing';
import { bodyOf } from '../../src/sources/compose.js';
import { interpreterFor } from '../../src/sources/interpret.js';
import { PRESETS } from '../../src/sources/presets/catalog.js';
import { recorder, startInbox } from '../support/inbox.js';
import { deliver, newKeys, PUBLIC_URL, presets, requestOf } from '../support/presets.js';
import { logged, makeProject } from '../support/project.js';
import { eventually } from '../support/wait.js';

const TYPES = PRESETS.map(({ sampleType }) => sampleType);
const nameOf = (type) => type.split(':')[0];

async function startPresets(options = {}) {
  const { keys, signingKeys } = newKeys();
  const handler = recorder();
  const inbox = await startInbox({ sources: presets, keys, publicUrl: PUBLIC_URL, handlers: { handler }, ...options });
  const send = (type, parts) => deliver(inbox.url, requestOf(type, signingKeys[nameOf(type)], parts));
  const held = async () =>
    (await inbox.api.items('/held')).map(({ source, reason }) => `${source} ${reason}`).reverse();
  return { inbox, handler, send, held, signingKeys };
}

function read(type, payload, source = presets[nameOf(type)]) {
  const name = type.split(':')[1];
  const body = bodyOf(source, payload ?? source.sample(name));
  return interpreterFor(nameOf(type), source)(body, source.sampleHeaders?.(name, body) ?? {});
}

test('a project with all ten presets starts, and handles a delivery from each under its previous key', {
  tags: 'slow',
}, async () => {
  const [current, previous] = [newKeys(), newKeys()];
  const project = await makeProject(
    {
      ...Object.fromEntries(PRESETS.map(({ name, fileText }) => [`sources/${name}.ts`, fileText])),
      'handlers/all.ts': `export default { on: '*', handle: ({ type }, { log }) => log.info({ seen: type }, 'seen') };`,
    },
    {
      PUBLIC_URL,
      ...Object.fromEntries(
        PRESETS.flatMap(({ name, secretEnv }) => [
          [secretEnv, current.keys[name]],
          [`${secretEnv}_PREVIOUS`, previous.keys[name]],
        ]),
      ),
    },
  );
  const service = await project.serve();

  for (const type of TYPES) await deliver(service.url, requestOf(type, previous.signingKeys[nameOf(type)]));

  await eventually(() => logged(service, 'seen').length === 10);
  expect(
    logged(service, 'seen')
      .map(({ seen }) => seen)
      .sort(),
  ).toEqual([...TYPES].sort());
  expect(await project.run(['send', 'twilio:batch', '--url', service.url])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^200 {"status":"accepted"}\nStored as event \d+\.\n$/),
  });
  expect(await project.run(['send', 'sendgrid:batch', '--url', service.url])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Only the sender can sign for SENDGRID_WEBHOOK_KEY'),
  });
});

test('the test inbox delivers a sample of each preset', { tags: 'slow' }, async ({ onTestFinished }) => {
  const handler = recorder();
  const inbox = await createTestInbox({ handlers: { handler }, sources: presets });
  onTestFinished(() => inbox.stop());
  for (const type of TYPES) expect(await inbox.deliver(type), type).toMatchObject({ status: 'accepted' });
  await inbox.drain();
  expect(handler.events.map(({ type }) => type).sort()).toEqual([...TYPES].sort());
});

test('every listed name has a sample that arrives under that name', () => {
  for (const [name, source] of Object.entries(presets)) {
    const interpret = interpreterFor(name, source);
    for (const event of Object.keys(source.events)) {
      const body = bodyOf(source, source.sample(event));
      expect(interpret(body, source.sampleHeaders?.(event, body) ?? {}).type).toBe(`${name}:${event}`);
    }
  }
});

test('a real event name gets no advice that leads to another event, and a misspelt name does', async () => {
  const real = ['shopify:customers/enable', 'shopify:returns/reopen', 'box:SIGN_REQUEST.SIGNER_SIGNED'];
  const handler = recorder([...real, 'shopify:customers/restore', 'shopify:order/create']);
  const { inbox } = await startPresets({ handlers: { handler } });

  expect(inbox.logs.map(({ msg }) => msg).filter((text) => text.includes('subscribes to'))).toEqual([
    expect.stringContaining(
      '"shopify:customers/restore", which is not a listed type. If the sender does use that name',
    ),
    expect.stringContaining(
      '"shopify:order/create", which is not a listed type. Did you mean "shopify:orders/create"?',
    ),
  ]);
});

test("a polar_whs_ secret is used as text, as Polar's library uses it", async () => {
  const secret = `polar_whs_${'made0up'.repeat(6)}`;
  const inbox = await startInbox({ sources: presets, keys: { standardWebhooks: secret } });
  const [body, now] = ['{"type":"order.paid"}', new Date()];
  const headers = {
    'webhook-id': 'id',
    'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
    'webhook-signature': new Webhook(Buffer.from(secret).toString('base64')).sign('id', now, body),
  };
  expect((await inbox.post('standardWebhooks', body, headers)).body).toEqual({ status: 'accepted' });
});

test("an item that comes in two of Twilio's Event Streams lists is one event, with the manual's handler", async () => {
  const split = {
    on: 'twilio:batch',
    handle({ payload }, { emit }) {
      const items = new Map(
        payload.map((item) => [typeof item.id === 'string' ? item.id : JSON.stringify(item), item]),
      );
      for (const [key, item] of items) emit(`app:twilio.${item.type}`, item, { key });
    },
  };
  const items = recorder('app:twilio.*');
  const { inbox, send, held } = await startPresets({ handlers: { split, items } });
  for (const ids of ['ab', 'bcc'])
    await send('twilio:batch', { payload: [...ids].map((id) => ({ id, type: 'com.twilio.messaging.message.sent' })) });

  await inbox.settled();
  expect(items.events.map(({ payload }) => payload.id).sort()).toEqual(['a', 'b', 'c']);
  expect(await held()).toEqual([]);
});

test('a retry is a duplicate whatever its sender changes in it, and other changes are held', async () => {
  const { inbox, handler, send, held } = await startPresets();
  const invoice = presets.stripe.sample('invoice.paid');
  const sale = presets.paddle.sample('transaction.completed');

  for (const change of [{}, { pending_webhooks: 0 }, { data: { object: { id: 'other' } } }])
    await send('stripe:invoice.paid', { payload: { ...invoice, ...change } });
  for (const change of [{}, { notification_id: 'replay' }])
    await send('paddle:transaction.completed', { payload: { ...sale, ...change } });
  for (const payload of ['a=1&b=2', 'a=1&b=2', 'b=2&a=%31']) await send('twilio:callback', { payload });

  await inbox.settled();
  expect(handler.events.map(({ source }) => source).sort()).toEqual(['paddle', 'stripe', 'twilio']);
  expect(await held()).toEqual(['stripe conflict']);
});

test('with holdRepeatedBodies, a known body under other unsigned headers is held until it is released', async () => {
  const holding = { github: github({ holdRepeatedBodies: true }), shopify: shopify({ holdRepeatedBodies: true }) };
  const { inbox, handler, send, held } = await startPresets({ sources: { ...presets, ...holding } });
  const payload = '{"id":820982911946154508}';
  const fromGitHub = (event, id) => send(`github:${event}`, { payload, headers: { 'x-github-delivery': id } });
  const fromShop = (topic, id, shop = 'a.myshopify.com') =>
    send(`shopify:${topic}`, { payload, headers: { 'x-shopify-webhook-id': id, 'x-shopify-shop-domain': shop } });

  for (const [event, id] of [
    ['push', 'a'],
    ['push', 'a'],
    ['push', 'b'],
    ['delete', 'a'],
  ])
    await fromGitHub(event, id);
  await fromShop('orders/create', 'a');
  await fromShop('orders/create', 'a');
  await fromShop('orders/paid', 'b');
  await fromShop('orders/paid', 'c');
  await fromShop('orders/paid', 'b', 'b.myshopify.com');

  await inbox.settled();
  expect(handler.events.map(({ type }) => type).sort()).toEqual([
    'github:push',
    'shopify:orders/create',
    'shopify:orders/paid',
  ]);
  expect(await held()).toEqual(['github conflict', 'github conflict', 'shopify conflict', 'shopify conflict']);

  const [otherShop] = await inbox.api.items('/held');
  await inbox.api(`/held/${otherShop.id}/release`, {});
  await inbox.settled();
  expect(handler.events.at(-1)).toMatchObject({
    type: 'shopify:orders/paid',
    payload: { id: '820982911946154508' },
    headers: { 'x-shopify-shop-domain': 'b.myshopify.com' },
  });
});

test('each sender gets the answer that it needs, and a handshake is verified and not stored', async () => {
  const { inbox, send, held } = await startPresets();
  const payload = '{"type":"url_verification","challenge":"<b>3eZ"}';

  const handshake = await send('slack:', { payload });
  expect([handshake.status, handshake.text, handshake.headers.get('content-type')]).toEqual([
    200,
    '<b>3eZ',
    'text/plain',
  ]);
  expect((await deliver(inbox.url, requestOf('slack:', 'wrong', { payload }))).status).toBe(401);
  const unsigned = async (form) =>
    (
      await deliver(inbox.url, {
        path: '/webhooks/slack',
        headers: { 'content-type': 'application/x-www-form-urlencoded' },
        body: form,
      })
    ).status;
  expect(await unsigned('ssl_check=1&token=gIkuvaNzQIHg97ATvDxqgjtO')).toBe(200);
  expect(await unsigned(bodyOf(presets.slack, presets.slack.sample('command')))).toBe(401);
  expect(await inbox.api.items('/events?source=slack')).toEqual([]);

  expect(await send('slack:command')).toMatchObject({ status: 200, text: '', outcome: 'accepted' });
  const twiml = await send('twilio:callback');
  expect([twiml.headers.get('content-type'), twiml.text]).toEqual(['text/xml', expect.stringMatching(/<Response\/>$/)]);
  expect(await send('paddle:', { payload: '{}' })).toMatchObject({ status: 200, outcome: 'held' });
  expect(await held()).toEqual(['paddle invalid']);
});

test('a worker without the source reads stored forms as intake did', async () => {
  const { inbox, send } = await startPresets();
  await send('slack:command', { payload: 'command=%2Fpay&text=M%C3%BCller+%26+Sohn&trigger_id=1&__proto__=x' });
  await send('github:push', { payload: `payload=${encodeURIComponent('{"id":900000000000000001}')}` });
  expect((await send('stripe:', { payload: 'id=a&type=b' })).outcome).toBe('held');
  await inbox.stop();

  const late = recorder();
  const worker = await startInbox({ storage: inbox.storage, handlers: { late } });
  await worker.api('/replay', { handler: 'late', state: 'missed' });
  await worker.settled();
  expect(late.events.map(({ payload }) => JSON.stringify(payload)).sort()).toEqual([
    '{"command":"/pay","text":"Müller & Sohn","trigger_id":"1","__proto__":"x"}',
    '{"id":"900000000000000001"}',
  ]);
});

test('a delivery about a file has its id and name as refs', () => {
  const file = { id: 'F1', name: 'scan.pdf' };
  expect(read('box:', { id: 'e', trigger: 'COMMENT.CREATED', source: { id: 'c', item: file } }).refs).toEqual([
    ['F1', 'scan.pdf'],
  ]);
  expect(read('slack:', { event_id: 'e', event: { type: 'message', files: [file] } }).refs).toEqual([
    ['F1', 'scan.pdf'],
  ]);
  expect(read('extend:', { eventId: 'e', eventType: 't', payload: { id: 'run', files: [file] } }).refs).toEqual([
    'run',
    ['F1', 'scan.pdf'],
  ]);
});

test("a preset takes the user's own schemas and rules, and refuses options that it does not have", () => {
  const source = stripe({ events: { 'invoice.paid': z.object({ account: z.string() }) } });
  expect(read('stripe:invoice.paid', undefined, source).issues).toMatchObject([{ path: 'account' }]);
  const trusting = github({ dedupeKey: (_payload, { headers }) => headers['x-github-delivery'] });
  expect(read('github:push', undefined, trusting).dedupeKey).toMatch(/^synthetic-/);
  expect(() => shopify({ secret: 'shpss_1' })).toThrow('The key goes in SHOPIFY_WEBHOOK_SECRET');
  expect(() => standardWebhooks()).toThrow('standardWebhooks({ secretEnv:');
});

test.each([
  ['standardWebhooks', 'not base64!', '"whsec_" and base64'],
  ['standardWebhooks', 'whsec_YWJj', '"whsec_" and base64'],
  ['stripe', 'sk_test_123', 'Stripe Dashboard'],
  ['shopify', 'shpat_123', 'client secret'],
  ['slack', 'xoxb-123', 'Basic Information'],
  ['twilio', `AC${'0'.repeat(32)}`, 'Twilio Console'],
  ['twilio', 'a-good-token', 'publicUrl is not set'],
  ['sendgrid', 'SG.api.key', 'Mail Settings'],
  ['paddle', 'pdl_live_apikey_123', 'Notifications in Paddle'],
  ['extend', 'sk_123', 'wss_'],
])('%s does not start with the key %s, and says where the right one is', (name, key, advice) => {
  const start = () =>
    createInbox({ databaseUrl: 'postgres://localhost/unused', sources: presets, keys: { [name]: key } });
  expect(start).toThrow(advice);
  expect(start).not.toThrow(key);
});
