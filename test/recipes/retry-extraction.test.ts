import { expect, test } from 'vitest';
import { retryExtraction } from 'webhook-inbox/recipes';
import { effectsOf, gate, startInbox, withEffects } from '../support/inbox.js';
import { makeProject } from '../support/project.js';
import { post, talonicBody } from '../support/sender.js';
import { ON_POSTGRES } from '../support/storage.js';
import { API_KEY, failure, startTalonicApi } from '../support/talonic-api.js';
import { eventually } from '../support/wait.js';

const schema = { total_amount: 'number' };
const failed = (document_id, code = 'LLM_TIMEOUT') =>
  talonicBody('extraction.failed', { document_id, error: { code } });

async function start(options = {}, mock = {}) {
  const talonic = await startTalonicApi(mock);
  const { setup } = withEffects();
  const retry = retryExtraction({
    apiKey: API_KEY,
    baseUrl: talonic.url,
    schema,
    retryDelayMs: () => 0,
    setup,
    ...options,
  });
  const inbox = await startInbox({ handlers: { retry } });
  return {
    inbox,
    talonic,
    retry,
    fail: (...failure) => inbox.post('talonic', failed(...failure)),
    async passADay() {
      talonic.keys.clear();
      await inbox.sql(`update webhook_inbox.extraction_tries set first_sent_at = first_sent_at - interval '24 hours'`);
    },
    async resume() {
      await eventually(async () => (await inbox.api('/status')).body.handlers[0].paused);
      await inbox.api('/handlers/retry/resume', {});
    },
  };
}

test('a failure that may pass is extracted again with the schema, and a replay pays nothing, even a day later', async () => {
  const { inbox, talonic, fail, passADay } = await start();
  await fail('doc_a');
  await fail('doc_b', 'FILE_TOO_LARGE');
  await fail(null);

  expect(await inbox.settled()).toMatchObject([
    { state: 'done' },
    { state: 'done' },
    { state: 'dead', message: expect.stringContaining('no document_id') },
  ]);
  expect(inbox.logs).toContainEqual(expect.objectContaining({ code: 'FILE_TOO_LARGE' }));
  await passADay();
  await inbox.api('/replay', { state: 'done', handler: 'retry' });
  await inbox.settled();
  expect(talonic.charged).toEqual([{ document_id: 'doc_a', schema: JSON.stringify(schema), key: expect.any(String) }]);
});

test('however many failures come at once, on however many replicas, a document gets maxTries', async () => {
  const { inbox, talonic, retry, passADay } = await start({ schema: undefined, schemaId: 's', maxTries: 3 });
  const other = ON_POSTGRES ? await startInbox({ storage: inbox.storage, handlers: { retry } }) : inbox;
  await Promise.all(
    Array.from({ length: 40 }, (_, n) => (n % 2 ? inbox : other).post('talonic', failed(n < 30 ? 'a' : 'b'))),
  );

  const dead = (await inbox.settled()).filter(({ state }) => state === 'dead');
  expect(dead.map(({ message }) => message)).toEqual(Array(34).fill(expect.stringContaining('has had its tries')));
  await passADay();
  await inbox.api('/replay', { state: 'dead' });
  await inbox.settled();
  expect(
    talonic.charged
      .map(({ document_id, schema_id }) => document_id + schema_id)
      .sort()
      .join(),
  ).toBe('as,as,as,bs,bs,bs');
});

test('a job that rolls back sends the same key again, and once Talonic has forgotten it that counts as a try', async () => {
  let broken = true;
  const note = (db, text) => db.query('insert into effects values ($1)', [text]);
  const { inbox, talonic, fail, passADay } = await start(
    {
      maxAttempts: 2,
      async handle({ data }, _event, { db }) {
        await note(db, data.total_amount);
        if (broken) throw new Error('Broken.');
      },
      giveUp: ({ payload }, { db }) => note(db, `gave up on ${payload.data.document_id}`),
    },
    { onExtract: () => ({ body: { status: 'complete', data: { total_amount: 5 } } }) },
  );
  await fail('a');
  for (const charged of [1, 2, 2]) {
    await inbox.settled();
    expect(talonic.charged).toHaveLength(charged);
    await passADay();
    await inbox.api('/replay', { state: 'dead' });
  }
  broken = false;
  await fail('b');
  await fail('c', 'OCR_FAILED');
  await inbox.settled();
  expect(await effectsOf(inbox)).toEqual(['5', 'gave up on a', 'gave up on c']);
});

test('a spent quota, no credits and a refused request cost no try', async () => {
  const answers = [failure(429, 'QUOTA_EXCEEDED'), failure(402, 'NO_CREDITS'), failure(400, 'INVALID_SCHEMA')];
  const { inbox, talonic, fail, passADay, resume } = await start({ maxTries: 1 }, { answers });
  await fail('a');
  for (const requests of [1, 2]) {
    await eventually(
      async () => talonic.requests.length === requests && (await inbox.api('/status')).body.handlers[0].paused,
    );
    await passADay();
    await resume();
  }
  expect(await inbox.settled()).toMatchObject([
    { state: 'dead', attempts: 1, error: expect.stringContaining('INVALID_SCHEMA') },
  ]);

  await inbox.api('/replay', { state: 'dead' });
  expect(await inbox.settled()).toMatchObject([{ state: 'done' }]);
  expect(talonic.charged).toHaveLength(1);
});

test("a gateway's error is sent again under the same key, and an extraction that fails in the call uses up its try", async () => {
  const { inbox, talonic, fail } = await start(
    {},
    { answers: [{ status: 504 }], onExtract: () => failure(500, 'LLM_UNAVAILABLE') },
  );
  await fail('a');

  expect(await inbox.settled()).toMatchObject([{ state: 'dead', attempts: 3 }]);
  const [first, second] = talonic.charged.map(({ key }) => key);
  expect(talonic.requests.map(({ headers }) => headers['idempotency-key'])).toEqual([first, first, second]);
});

const properties = { vendor: { type: 'string' }, total: { type: 'number' } };
const BOTH = ['vendor', 'total'];

test.each([
  ['a JSON Schema without required', { type: 'object', properties }, BOTH],
  [
    'the text of a file saved on Windows',
    `\ufeff${JSON.stringify({ properties }, null, 2).replaceAll('\n', '\r\n')}\r\n`,
    BOTH,
  ],
  ['a list of its own', { properties, required: ['total'] }, ['total']],
  ['a field named properties', { properties: 'string' }, undefined],
])('the schema is sent with the required list that Talonic needs, given %s', async (_given, schema, required) => {
  const { inbox, talonic, fail } = await start({ schema });
  await fail('a');
  await inbox.settled();
  const given = typeof schema === 'string' ? { properties } : schema;
  expect(JSON.parse(talonic.charged[0].schema)).toEqual({ ...given, required });
});

test.each([
  ['Talonic says that no retry can help', {}, failure(422, 'OCR_FAILED', { retryable: false }), 1],
  ['the document is gone', {}, failure(404, 'RESOURCE_NOT_FOUND'), 1],
  ['the last try fails in the last attempt', { maxAttempts: 2 }, { body: { status: 'failed' } }, 2],
  ['the attempts end before the tries', { maxAttempts: 1 }, failure(500, 'LLM_TIMEOUT'), 1],
])('giveUp runs once, and its writes commit, when %s', async (_when, options, answer, calls) => {
  const giveUp = ({ payload }, { db }) => db.query('insert into effects values ($1)', [payload.data.document_id]);
  const { inbox, talonic, fail } = await start({ giveUp, ...options }, { onExtract: () => answer });
  await fail('a');

  expect(await inbox.settled()).toMatchObject([{ state: 'done' }]);
  expect(await effectsOf(inbox)).toEqual(['a']);
  expect(talonic.requests).toHaveLength(calls);
});

test('after a kill in the middle of the call, the job waits for that call and pays once', {
  tags: 'slow',
}, async () => {
  const slow = gate();
  let service;
  const talonic = await startTalonicApi({ onExtract: () => service.kill().then(() => slow.opened) });
  const handler = `import { retryExtraction } from 'webhook-inbox/recipes';
    export default retryExtraction({ apiKey: '${API_KEY}', baseUrl: '${talonic.url}', schemaId: 's', maxTries: 1 });`;
  const project = await makeProject({ 'handlers/retry.ts': handler }, { LEASE_SECONDS: '2' });
  service = await project.serve();
  await post(service.url, 'talonic', failed('a')).catch(() => {});
  await service.exited;

  const next = await project.serve();
  await eventually(async () => (await next.api.items('/jobs'))[0].message.includes('still working'), 40_000);
  slow.open();
  await post(next.url, 'talonic', failed('a'));
  await eventually(async () => (await next.api.items('/jobs?state=dead')).length === 1);
  expect(talonic.charged).toHaveLength(1);
});
