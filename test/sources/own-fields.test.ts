import { expect, test } from 'vitest';
import * as api from 'webhook-inbox';
import { bodyOf } from '../../src/sources/compose.js';
import { interpreterFor } from '../../src/sources/interpret.js';
import { PRESETS } from '../../src/sources/presets/catalog.js';
import { registryWith } from '../../src/sources/registry.js';
import { recorder, startInbox } from '../support/inbox.js';
import { portalBody, talonicBody } from '../support/sender.js';

const { portal, stripe, talonic, twilio, z } = api;
const read = (source, body, headers = {}) => interpreterFor('s', source)(Buffer.from(body), headers);
const pathsOf = ({ issues }) => issues?.map(({ path }) => path);
const TYPES = ['portal:extraction', 'talonic:run.completed', ...PRESETS.map(({ sampleType }) => sampleType)];

test.each(TYPES)('the source of %s takes events and refs, and names a misspelt option', (type) => {
  const [name, event] = type.split(':');
  const make = (options) => ({ ...api })[name]({ secretEnv: 'KEY', ...options });
  const body = bodyOf(make(), make().sample(event));
  const readWith = (options) => read(make(options), body, make().sampleHeaders?.(event, body));

  expect(readWith({ events: { [event]: z.unknown() } }).type).toBe(`s:${event}`);
  expect(readWith({ events: { [event]: z.never('Not mine.') } }).issues).toEqual([{ path: '', message: 'Not mine.' }]);
  expect(readWith({ refs: () => ['mine'] }).refs).toEqual(expect.arrayContaining(['mine', ...(readWith().refs ?? [])]));
  expect(() => make({ event: {} })).toThrow(/"event" is not an option of .* Did you mean "events"\?/);
});

test('a payload that lacks a field of your own is held, and find knows both payloads by your ref', async () => {
  const handler = recorder();
  const source = portal({
    events: { extraction: z.object({ metadata: z.object({ loanId: z.string(), year: z.int() }) }) },
    refs: (payload) => [payload.metadata.loanId],
  });
  const inbox = await startInbox({ sources: { portal: source }, handlers: { handler } });

  const fits = await inbox.send({ metadata: { loanId: 'L-1', year: 2026, extra: true } });
  const misfit = await inbox.send({ _id: 'other', metadata: { loanId: 'L-1' } });
  await inbox.settled();

  expect(fits.body).toEqual({ status: 'accepted' });
  expect(misfit.body).toMatchObject({ status: 'held', issues: [{ path: 'metadata.year' }] });
  expect(handler.events.map(({ payload }) => payload.metadata)).toEqual([{ loanId: 'L-1', year: 2026, extra: true }]);
  expect((await inbox.api.items('/find?text=L-1')).map(({ kind }) => kind)).toEqual(['event', 'held']);
});

test('the built-in schema is still checked, and each issue is named once', () => {
  const own = z.object({ data: z.object({ document_id: z.string(), vendor: z.string() }) });
  const source = talonic({ events: { 'extraction.complete': own } });
  const paid = stripe({ events: { 'invoice.paid': z.custom() } });

  expect(pathsOf(read(source, talonicBody('extraction.complete')))).toEqual([
    'data.document_id',
    'data.extraction_id',
    'data.vendor',
  ]);
  expect(pathsOf(read(paid, '{"id":"evt_1","type":"invoice.paid"}'))).toEqual(['data']);
});

test("both schemas check the payload as it was sent, whatever the other's output is", () => {
  const rows = z.array(z.object({ data: z.object({ total: z.string().transform(Number), vendor: z.string() }) }));
  const source = talonic({
    record: z.object({ total: z.string().transform(BigInt) }),
    events: { 'run.completed': z.object({ data: z.object({ records: rows }) }) },
  });
  const run = (records) => read(source, talonicBody('run.completed', { records }));

  expect(run([{ data: { total: '5', vendor: 'v' } }]).type).toBe('s:run.completed');
  expect(run(Array(5000).fill({ data: {} })).issues).toHaveLength(20);
});

test('an event name that the sender has added can have a schema, even the name "constructor"', () => {
  const source = portal({ events: { constructor: z.object({ pages: z.int() }) } });
  expect(pathsOf(read(source, portalBody({ webhookType: 'constructor' })))).toEqual(['pages']);
});

test.each([
  ['an id of many documents', () => ['loan'], [['doc'], 'loan']],
  ["more names of the event's one document", () => [['a.pdf', 'doc']], [['doc', 'a.pdf']]],
  ['further documents', () => [['a'], ['b']], [['doc'], ['a'], ['b']]],
  ['one id without a list', () => 'loan', [['doc'], 'loan']],
  ['an error', (payload) => [payload.no.such.field], [['doc']]],
])('refs can give %s', (_what, refs, expected) => {
  expect(read(portal({ refs }), portalBody()).refs).toEqual(expected);
});

test('your refs are kept when the built-in refs cannot be read', () => {
  const withoutData = '{"event":"run.failed","loan":"L-1"}';
  expect(read(talonic({ refs: ({ loan }) => [loan] }), withoutData).refs).toEqual(['L-1']);
});

const withFields = (fields) => () => registryWith({ mine: { ...portal(), ...fields } });

test.each([
  [
    '"extration", which is not a listed event name. Did you mean "extraction"?',
    () => portal({ events: { extration: z.any() } }),
  ],
  ['Did you mean "invoice.paid"?', () => stripe({ events: { 'stripe:invoice.paid': z.any() } })],
  ["events['extraction'] must be a zod 4 schema", () => portal({ events: { extraction: { loanId: z.string() } } })],
  ['events must have a schema for each event name', () => portal({ events: z.object({}) })],
  ['The option refs of portal() must be a function', () => portal({ refs: ['loanId'] })],
  ['The option refs of this preset must not be async', () => stripe({ refs: async () => [] })],
  ['The option typeOf of portal() must not be async', () => portal({ typeOf: async () => 'a' })],
  ['"dedupeKey" is not an option of portal(). Use one of: secretEnv,', () => portal({ dedupeKey: () => 'a' })],
  ['Did you mean "record"?', () => talonic({ records: z.any() })],
  ['"apikey" is not an option of talonic({ api }). Did you mean "apiKey"?', () => talonic({ api: { apikey: 'k' } })],
  ['Did you mean "hash"?', () => twilio({ has: 'sha256' })],
  ['"ref" is not a field of a source. Did you mean "refs"?', withFields({ ref: () => [] })],
  ['"staus" is not a field of answer. Did you mean "status"?', withFields({ answer: { staus: 204 } })],
  [
    '"tolerance" is not a field of a signature scheme. Did you mean "toleranceMs"?',
    withFields({ signature: { read() {}, tolerance: 1 } }),
  ],
  ["hexSignature() takes only a header's name", () => api.hexSignature('x-signature', { hash: 'sha1' })],
  ['urlToken() takes no options', () => api.urlToken({ length: 8 })],
])('a mistaken option stops the start: %s', (message, start) => {
  expect(start).toThrow(message);
});

test.each([portal, talonic, twilio, stripe])(
  'a key that is given as the options is refused, and not quoted',
  (make) => {
    expect(() => make('whk_secret')).toThrow(/^(?!.*whk_secret).*takes an object of options.*The key goes in [A-Z_]+/);
  },
);
