import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { sign as signAsGitHub } from '@octokit/webhooks-methods';
import { Webhook, WebhookAsymmetric, WebhookAsymmetricSigner } from 'standardwebhooks';
import { expect, test, vi } from 'vitest';
import { standardWebhooks, twilio } from 'webhook-inbox';
import { PRESETS } from '../../src/sources/presets/catalog.js';
import { recorder, startInbox } from '../support/inbox.js';
import { deliver, newKeys, PUBLIC_URL, presets, requestOf } from '../support/presets.js';

const require = createRequire(import.meta.url);

function needLibraries({ skip }) {
  skip(!existsSync(new URL('node_modules', import.meta.url)), 'Run: npm ci --prefix test/senders');
}

const typeOf = (name) => PRESETS.find((preset) => preset.name === name).sampleType;
const seconds = (ms) => Math.floor(ms / 1000);

/** Libraries that sign: each gives the headers for a request. */
const signers = {
  standardWebhooks: (key, { body, headers }, now) => ({
    'webhook-id': headers['webhook-id'],
    'webhook-timestamp': String(seconds(now)),
    'webhook-signature': new Webhook(key).sign(headers['webhook-id'], new Date(now), body),
  }),
  github: async (key, { body, headers }) => ({
    ...headers,
    'x-hub-signature-256': await signAsGitHub(key, String(body)),
  }),
  stripe: (secret, { body }, now) => ({
    'stripe-signature': require('stripe').webhooks.generateTestHeaderString({
      payload: String(body),
      secret,
      timestamp: seconds(now),
    }),
  }),
  twilio: (key, { body, path }) => ({
    'x-twilio-signature': require('twilio').getExpectedTwilioSignature(
      key,
      PUBLIC_URL + path,
      Object.fromEntries(new URLSearchParams(String(body))),
    ),
  }),
};

/** Libraries that only verify: each says whether it accepts a request. */
const verifiers = {
  async shopify(apiSecretKey, { body, headers }) {
    require('@shopify/shopify-api/adapters/node');
    const { shopifyApi } = require('@shopify/shopify-api');
    const api = shopifyApi({
      apiKey: 'key',
      apiSecretKey,
      hostName: 'example.com',
      apiVersion: '2026-01',
      logger: { level: 0 },
    });
    return (await api.webhooks.validate({ rawBody: String(body), rawRequest: { headers, method: 'POST', url: '/' } }))
      .valid;
  },
  slack: (signingSecret, { body, headers }) =>
    require('@slack/bolt').isValidSlackRequest({ signingSecret, body: String(body), headers }),
  sendgrid(key, { body, headers }) {
    const { EventWebhook, EventWebhookHeader } = require('@sendgrid/eventwebhook');
    const webhook = new EventWebhook();
    const [signature, time] = [EventWebhookHeader.SIGNATURE(), EventWebhookHeader.TIMESTAMP()].map(
      (name) => headers[name.toLowerCase()],
    );
    return webhook.verifySignature(webhook.convertPublicKeyToECDSA(key), body, signature, time);
  },
  paddle: (key, { body, headers }) =>
    new (require('@paddle/paddle-node-sdk').Paddle)('key').webhooks.isSignatureValid(
      String(body),
      key,
      headers['paddle-signature'],
    ),
  box: (key, { body, headers }) =>
    require('box-node-sdk/managers').WebhooksManager.validateMessage(String(body), headers, key),
  extend: (key, { body, headers }) =>
    new (require('extend-ai').ExtendClient)({ token: 'key' }).webhooks.verify(String(body), headers, key),
};

/** Text that verifiers have been known to spoil. */
const withHardText = (sample) => {
  const text = { note: "Müller's $$ & $& / 税" };
  return Array.isArray(sample) ? [{ ...sample[0], ...text }] : { ...sample, ...text };
};

function sampleRequest(name, key, now = Date.now()) {
  const clock = vi.spyOn(Date, 'now').mockReturnValue(now);
  const type = typeOf(name);
  const request = requestOf(type, key, { payload: withHardText(presets[name].sample(type.split(':')[1])) });
  clock.mockRestore();
  return request;
}

const changed = (request) => ({ ...request, body: Buffer.from(String(request.body).replace('ller', 'llar')) });

test.for(Object.keys(verifiers))("%s's library accepts what we sign, and not a changed body", async (name, context) => {
  needLibraries(context);
  const { keys, signingKeys } = newKeys();
  // Loading a library can take longer than Paddle's allows a signature to age.
  expect(await verifiers[name](keys[name], changed(sampleRequest(name, signingKeys[name])))).toBe(false);
  expect(await verifiers[name](keys[name], sampleRequest(name, signingKeys[name]))).toBe(true);
});

test('each preset takes a signed delivery, and refuses a changed body, a wrong key and a stale time', async (context) => {
  needLibraries(context);
  const { keys, signingKeys } = newKeys();
  const inbox = await startInbox({ sources: presets, keys, publicUrl: PUBLIC_URL });
  const found = {};

  for (const name of Object.keys(presets)) {
    const signed = async (key, now = Date.now()) => {
      const request = sampleRequest(name, key, now);
      return { ...request, headers: (await signers[name]?.(key, request, now)) ?? request.headers };
    };
    const outcomeOf = async (request) => (await deliver(inbox.url, request)).outcome;
    found[name] = {
      right: await outcomeOf(await signed(signingKeys[name])),
      changed: await outcomeOf(changed(await signed(signingKeys[name]))),
      wrongKey: await outcomeOf(await signed(newKeys().signingKeys[name])),
      stale: await outcomeOf(await signed(signingKeys[name], Date.now() - 700_000)),
    };
  }

  const timeless = {
    right: 'accepted',
    changed: 'signature_mismatch',
    wrongKey: 'signature_mismatch',
    stale: 'accepted',
  };
  const timed = { ...timeless, stale: 'signature_expired' };
  expect(found).toEqual({
    standardWebhooks: timed,
    stripe: timed,
    slack: timed,
    paddle: timed,
    box: timed,
    extend: timed,
    github: timeless,
    shopify: timeless,
    twilio: timeless,
    sendgrid: timeless,
  });
});

test("Twilio's signatures hold for a port, a query, repeated fields, JSON and a shared key", async (context) => {
  needLibraries(context);
  const { getExpectedTwilioSignature: sign, getExpectedBodyHash } = require('twilio');
  const handler = recorder('twilio:*');
  const inbox = await startInbox({
    handlers: { handler },
    sources: { twilio: twilio(), shared: twilio({ hash: 'sha256' }) },
    keys: { twilio: 'token', shared: 'token' },
    publicUrl: `${PUBLIC_URL}/behind/`,
  });
  const send = async (path, body, signature) =>
    (await deliver(inbox.url, { path, body, headers: { 'x-twilio-signature': signature } })).outcome;
  const [path, base] = ['/webhooks/twilio', `${PUBLIC_URL}/behind`];
  const json = '[{"id":"a"}]';
  const jsonPath = `${path}?bodySHA256=${getExpectedBodyHash(json)}`;

  expect({
    port: await send(path, 'n=1', sign('token', `${PUBLIC_URL}:443/behind${path}`, { n: '1' })),
    query: await send(`${path}?a=b%20c`, 'n=2', sign('token', `${base}${path}?a=b%20c`, { n: '2' })),
    otherQuery: await send(`${path}?a=x`, 'n=3', sign('token', `${base}${path}?a=b`, { n: '3' })),
    repeated: await send(path, 'To=b&From=a+b&To=a', sign('token', base + path, { To: ['b', 'a'], From: 'a b' })),
    json: await send(jsonPath, json, sign('token', base + jsonPath, {})),
    otherJson: await send(jsonPath, '[{"id":"b"}]', sign('token', base + jsonPath, {})),
    unhashedJson: await send(path, '[{"id":"c"}]', sign('token', base + path, {})),
    shared: await send('/webhooks/shared', 'n=4', sign('token', `${base}/webhooks/shared`, { n: '4' }, 'HMAC_SHA256')),
  }).toEqual({
    port: 'accepted',
    query: 'accepted',
    otherQuery: 'signature_mismatch',
    repeated: 'accepted',
    json: 'accepted',
    otherJson: 'signature_mismatch',
    unhashedJson: 'signature_mismatch',
    shared: 'accepted',
  });
  await inbox.settled();
  expect(handler.events.map(({ payload }) => payload)).toContainEqual({ To: ['b', 'a'], From: 'a b' });
});

test("Standard Webhooks' Svix headers, Ed25519 signatures and challenge work as its library has them", async () => {
  const secret = newKeys().keys.standardWebhooks;
  const signer = new WebhookAsymmetricSigner(`whsk_${Buffer.alloc(32, 7).toString('base64')}`);
  const inbox = await startInbox({
    sources: { svix: presets.standardWebhooks, pair: standardWebhooks({ secretEnv: 'K', endpointId: 'ep_1' }) },
    keys: { svix: secret, pair: signer.publicKey() },
  });
  const [body, now] = ['{"status":"succeeded"}', new Date()];
  const send = (name, prefix, signature) =>
    deliver(inbox.url, {
      path: `/webhooks/${name}`,
      body,
      headers: {
        [`${prefix}-id`]: 'm',
        [`${prefix}-timestamp`]: String(seconds(now)),
        [`${prefix}-signature`]: signature,
      },
    });
  const respond = async (name) =>
    (await deliver(inbox.url, { path: `/webhooks/${name}`, headers: { 'webhook-challenge': 'abc=' } })).headers.get(
      'webhook-challenge-response',
    );
  const rotating = [newKeys().keys.standardWebhooks, secret].map((key) => new Webhook(key).sign('m', now, body));

  expect((await send('svix', 'svix', rotating.join(' '))).outcome).toBe('accepted');
  expect((await send('pair', 'webhook', signer.sign('ep_2', 'm', now, body))).outcome).toBe('signature_mismatch');
  expect((await send('pair', 'webhook', signer.sign('ep_1', 'm', now, body))).outcome).toBe('accepted');
  expect(await respond('svix')).toBe(new Webhook(secret).endpointVerificationResponse('abc='));
  expect(await respond('pair')).toBe(
    new WebhookAsymmetric('ep_1', [signer.publicKey()]).endpointVerificationResponse('abc='),
  );
  expect((await inbox.api.items('/events')).map(({ type }) => type)).toEqual(['pair:event', 'svix:event']);
});
