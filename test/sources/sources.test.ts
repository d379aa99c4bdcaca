import { hash } from 'node:crypto';
import { expect, test } from 'vitest';
import { defineSource, portal, talonic, z } from 'webhook-inbox';
import { sampleOf } from '../../src/sources/compose.js';
import { interpreterFor } from '../../src/sources/interpret.js';
import { listedTypes, registryWith } from '../../src/sources/registry.js';
import { recorder, startInbox } from '../support/inbox.js';
import { portalBody, sign, talonicBody } from '../support/sender.js';

const read = (source, body) => interpreterFor('s', source)(Buffer.from(body), {});

test('every listed type has a sample, marked synthetic, that arrives as that type', async () => {
  const handler = recorder();
  const inbox = await startInbox({ handlers: { handler } });
  const types = listedTypes(registryWith());
  for (const type of types) await inbox.post(type.split(':')[0], JSON.stringify(sampleOf(registryWith(), type)));

  await inbox.settled();
  expect(types).toHaveLength(5 + 26);
  expect(handler.events.map(({ type, payload }) => [type, payload.synthetic]).sort()).toEqual(
    types.map((type) => [type, true]).sort(),
  );
});

test.each([
  [{ webhookType: 'batch_extraction', downloadUrl: 'https://a' }, 'batch_extraction'],
  [{ webhookType: 'constructor', downloadUrl: 5, extractionGroupIndex: 'x' }, 'constructor'],
  [{ downloadUrl: 'https://a', classificationGroupId: 'c' }, 'generation'],
  [{ classificationGroupId: 'c', extractionGroupId: null }, 'classification'],
  [{ classificationGroupId: 'c', extractionGroupId: 'e' }, 'extraction'],
  [{ webhookType: null, downloadUrl: null, metadata: null }, 'extraction'],
])('the portal types %j as %s', (fields, name) => {
  expect(read(portal(), portalBody(fields)).type).toBe(`s:${name}`);
});

test("a user's typeOf comes before the built-in rules, and a throw in it holds the delivery", () => {
  const source = portal({ typeOf: (payload) => payload.metadata.kind });
  expect(read(source, portalBody({ metadata: { kind: 'generation' } })).type).toBe('s:generation');
  expect(read(source, portalBody({ webhookType: 'propertyExtraction' })).type).toBe('s:propertyExtraction');
  expect(read(source, portalBody({ metadata: null })).issues[0].message).toContain('threw');
});

test("Talonic's dedupe key is the action's key, else the delivery id, else the body's hash", () => {
  const keyOf = (event, data, source = talonic()) =>
    read(source, talonicBody(event, data, { delivery_id: 'd' })).dedupeKey;
  const idless = talonicBody('job.failed', {}, { delivery_id: undefined });

  expect(keyOf('app.action.execute', { idempotency_key: 'pay-1' })).toBe('action:pay-1');
  expect(keyOf('app.action.execute', { idempotency_key: '' })).toBe('d');
  expect(keyOf('app.action.execute', { idempotency_key: {} })).toBeUndefined();
  expect(keyOf('app.run.completed', { idempotency_key: 'pay-1' })).toBe('d');
  expect(keyOf('app.action.execute', { ref: 'r' }, talonic({ dedupeKey: (payload) => payload.data.ref }))).toBe('r');
  expect(read(talonic(), idless).dedupeKey).toBe(hash('sha256', idless));
});

test('a listed Talonic event needs its documented fields, and an unlisted one only the envelope', () => {
  expect(read(talonic(), talonicBody('extraction.complete')).issues.map(({ path }) => path)).toEqual([
    'data.document_id',
    'data.extraction_id',
  ]);
  expect(read(talonic(), talonicBody('extraction.completed')).type).toBe('s:extraction.completed');
  expect(read(talonic(), talonicBody('run.completed', { records: Array(1000).fill({}) })).issues).toHaveLength(20);
});

test('a scheme cannot let a request through without a right digest', async () => {
  const lax = (signature) =>
    defineSource({
      secretEnv: 'K',
      signature: { read: () => signature },
      envelope: z.unknown(),
      events: {},
      typeOf: () => 'a',
      dedupeKey: () => 'a',
    });
  const sources = { none: lax({ digests: [] }), empty: lax({ digests: [Buffer.alloc(0)] }), broken: lax(undefined) };
  const inbox = await startInbox({ sources, keys: { none: 'k', empty: 'k', broken: 'k' } });

  const answers = await Promise.all(
    Object.keys(sources).map((name) => inbox.post(name, '{}', { 'x-signature': sign('{}', 'k') })),
  );

  expect(answers.map(({ status }) => status)).toEqual([401, 401, 503]);
});

test('a source with mistakes is refused with each of them', () => {
  expect(() => registryWith({ inbox: portal() })).toThrow('cannot be named "inbox"');
  expect(() => registryWith({ app: portal() })).toThrow(/cannot be named "app".*Rename/);
  expect(() => registryWith({ mine: { ...portal(), answer: { status: 500 } } })).toThrow('must be a 2xx');
  expect(() => registryWith({ mine: undefined })).toThrow('export default defineSource');
  expect(() => registryWith({ mine: { ...portal(), typeOf: 'x', envelope: {} } })).toThrow(
    /envelope must be a zod.*typeOf must be a function/s,
  );
});

test.each(['typeOf', 'dedupeKey', 'contentOf', 'dedupeBy', 'refs', 'outcomeOf', 'groups', 'handshake', 'urlCheck'])(
  'a source whose %s is async is refused',
  (name) => {
    expect(() => registryWith({ mine: { ...portal(), [name]: async () => 'a' } })).toThrow(`${name} must not be async`);
  },
);
