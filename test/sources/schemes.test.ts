import { createHmac, generateKeyPairSync, randomBytes, sign as signWithKey } from 'node:crypto';
import { expect, test, vi } from 'vitest';
import { createInbox, defineSource, standardWebhooks, talonic, urlToken, z } from 'webhook-inbox';
import { verifierFor } from '../../src/sources/verifier.js';
import { examplesOf, SOURCE_PAGES } from '../docs/pages.js';
import { startInbox } from '../support/inbox.js';
import { deliver } from '../support/presets.js';
import { logged, makeProject } from '../support/project.js';
import { portalBody, post, sign, talonicBody } from '../support/sender.js';
import { eventually } from '../support/wait.js';

const BODY = '{"id":"1"}';

const sourceWith = (signature) =>
  defineSource({
    secretEnv: 'KEY',
    signature,
    envelope: z.looseObject({ id: z.string() }),
    events: {},
    typeOf: () => 'event',
    dedupeKey: (payload) => payload.id,
  });

const read = (headers) => ({ digests: [Buffer.from(headers.signature, 'hex')], prefix: '<', suffix: '>' });

test('a scheme can use each key format and hash, and a public key is never taken for a secret', async () => {
  const text = Buffer.from(`<${BODY}>`);
  const secret = randomBytes(32);
  const hmac = (hash, key = secret) => createHmac(hash, key).update(text).digest('hex');
  const [ec, ed] = [generateKeyPairSync('ec', { namedCurve: 'P-384' }), generateKeyPairSync('ed25519')];
  const pem = ec.publicKey.export({ type: 'spki', format: 'pem' });
  const raw = Buffer.from(ed.publicKey.export({ format: 'jwk' }).x, 'base64url');
  const cases = {
    hex: [{ key: 'hex', hash: 'sha1' }, secret.toString('hex'), hmac('sha1')],
    base64: [{ key: 'base64', hash: 'sha512' }, secret.toString('base64'), hmac('sha512')],
    ecdsa: [{ key: 'ecdsa' }, pem.replaceAll('\n', '\\n'), signWithKey('sha256', text, ec.privateKey).toString('hex')],
    ed25519: [{ key: 'ed25519' }, raw.toString('hex'), signWithKey(null, text, ed.privateKey).toString('hex')],
  };
  const by = (pick) => Object.fromEntries(Object.entries(cases).map(([name, parts]) => [name, pick(...parts)]));
  const inbox = await startInbox({
    sources: by((scheme) => sourceWith({ ...scheme, read })),
    keys: by((_, key) => key),
  });

  for (const [name, [, key, signature]] of Object.entries(cases)) {
    const statusOf = async (body, signature) => (await inbox.post(name, body, { signature })).status;
    expect(
      {
        right: await statusOf(BODY, signature),
        changed: await statusOf('{"id":"2"}', signature),
        keyAsText: await statusOf(BODY, hmac('sha256', key)),
        empty: await statusOf(BODY, 'zz'),
      },
      name,
    ).toEqual({ right: 200, changed: 401, keyAsText: 401, empty: 401 });
  }
});

test('a scheme that reads the clock itself still verifies an unverified delivery days later', ({ onTestFinished }) => {
  const source = sourceWith({
    read: ({ time, signature }) =>
      Math.abs(Date.now() - Number(time)) < 300_000
        ? { prefix: `${time}.`, digests: [Buffer.from(signature, 'hex')] }
        : { problem: 'expired', message: 'It is too old.' },
  });
  const time = String(Date.now());
  const arrival = {
    headers: { time, signature: sign(`${time}.${BODY}`, 'right'), cookie: 'private' },
    arrivedAt: Date.now(),
  };
  const wrong = verifierFor(source, { keys: ['wrong'] });
  const stored = wrong.describeRequest(wrong.read(arrival), arrival);

  const clock = vi.spyOn(Date, 'now').mockReturnValue(Number(time) + 3 * 86_400_000);
  onTestFinished(() => clock.mockRestore());
  const right = verifierFor(source, { keys: ['right'] });

  expect(stored).not.toContain('private');
  expect(wrong.verifyStored(stored, Buffer.from(BODY))).toBeUndefined();
  expect(right.verifyStored(stored, Buffer.from('{}'))).toBeUndefined();
  expect(right.verifyStored(stored, Buffer.from(BODY))).toEqual({});
});

test('Standard Webhooks takes a v1a signature under a whpk_ key', () => {
  const { publicKey, privateKey } = generateKeyPairSync('ed25519');
  const key = `whpk_${Buffer.from(publicKey.export({ format: 'jwk' }).x, 'base64url').toString('base64')}`;
  const verifier = verifierFor(standardWebhooks({ secretEnv: 'KEY' }), { keys: [key] });
  const signature = `v1a,${signWithKey(null, Buffer.from(`m.5.${BODY}`), privateKey).toString('base64')}`;
  const headers = { 'webhook-id': 'm', 'webhook-timestamp': '5', 'webhook-signature': signature };
  const claim = verifier.read({ headers, arrivedAt: 5000 });
  expect([BODY, '{}'].map((body) => verifier.verify(claim, Buffer.from(body)))).toEqual([true, false]);
});

test('a URL token must be long, fit a URL, and not be a signing key', () => {
  const start = (options) => () =>
    createInbox({ databaseUrl: 'postgres://localhost/unused', sources: { plain: sourceWith(urlToken()) }, ...options });
  const token = 'a'.repeat(32);
  expect(start({ keys: { plain: token }, urlTokens: { talonic: `${token}b` } })).not.toThrow();
  expect(start({ keys: { plain: 'short' } })).toThrow('keys.plain must have at least 32 characters');
  expect(start({ urlTokens: { talonic: `${token}/=` } })).toThrow('urlTokens.talonic goes in a URL');
  expect(start({ keys: { talonic: token }, urlTokens: { talonic: token } })).toThrow('is also a signing key');
  expect(talonic({ secretEnv: 'OTHER_ACCOUNT' }).urlTokenEnv).toBeUndefined();
});

test("the manual's sources and presets work as shown", { tags: 'slow' }, async () => {
  const bankKey = randomBytes(32).toString('base64');
  const project = await makeProject(
    {
      ...examplesOf(...SOURCE_PAGES),
      'sources/sendgrid.ts': `import { sendgrid } from 'webhook-inbox'; export default sendgrid();`,
      'payment.json': '{"id":"p","type":"paid"}',
    },
    {
      PORTAL_EU_KEY: 'eu',
      TALONIC_RECEIPTS_SECRET: 'receipts',
      SCANNER_KEY: 'scanner',
      BANK_KEY: bankKey,
      STRIPE_WEBHOOK_SECRET: 'whsec_1',
      SENDGRID_WEBHOOK_KEY: generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({
        type: 'pkcs8',
        format: 'pem',
      }),
    },
  );
  const service = await project.serve();
  const [european, scan] = [portalBody({ eventId: 'eu' }), '{"id":"s","type":"scanned","pages":2}'];

  await post(service.url, 'portal-eu', european, { 'x-signature': sign(european, 'eu') });
  await service.send({ eventId: 'class', documentClass: 'W-2' });
  await post(service.url, 'talonic', talonicBody('app.action.execute', { action_id: 'a' }));
  await post(service.url, 'scanner', scan, { 'x-scanner-signature': sign(scan, 'scanner') });
  const sends = [['bank', 'payment.json'], ['receipts:run.completed'], ['stripe:invoice.paid'], ['sendgrid:batch']];
  await Promise.all(sends.map((args) => project.run(['send', ...args, '--url', service.url])));

  expect((await deliver(service.url, { method: 'GET', path: '/webhooks/bank?challenge=a%20b' })).text).toBe('a b');
  expect((await deliver(service.url, { method: 'PUT', path: '/webhooks/bank' })).status).toBe(405);
  await eventually(async () => (await service.api.items('/jobs?state=done')).length === 3);
  await eventually(
    () => logged(service, 'run added up')[0]?.total === 1280.5 && logged(service, 'invoice paid').length === 1,
  );
  const events = await service.api.items('/events');
  expect(events.map(({ type, dedupeKey }) => `${type} ${dedupeKey}`)).toEqual(
    expect.arrayContaining([
      'portal-eu:extraction eu',
      'portal:classification class',
      'talonic:app.action.execute action:a',
      'scanner:scanned s',
      'bank:paid p',
      expect.stringMatching(/^app:mail.delivered /),
    ]),
  );
});
