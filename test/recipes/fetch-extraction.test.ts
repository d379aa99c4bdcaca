import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { fetchExtraction } from 'webhook-inbox/recipes';
import { startInbox } from '../support/inbox.js';
import { talonicBody } from '../support/sender.js';
import { API_KEY, extraction, failure, startTalonicApi } from '../support/talonic-api.js';
import { eventually } from '../support/wait.js';

const ID = 'a/../b?c';

/** Talonic gives these answers in turn, and then the extraction. */
async function against(...answers) {
  const results = [];
  const talonic = await startTalonicApi({ answers, extractions: [extraction(5, { id: ID })] });
  const handler = fetchExtraction({
    apiKey: `${API_KEY}\n`,
    baseUrl: `${talonic.url}/v1/`,
    maxAttempts: 3,
    retryDelayMs: () => 0,
    handle: ({ status, data }) => results.push({ status, ...data }),
  });
  const inbox = await startInbox({ handlers: { handler } });
  // A delivery with equal data would be a duplicate.
  const deliver = () =>
    inbox.post('talonic', talonicBody('extraction.complete', { document_id: randomUUID(), extraction_id: ID }));
  await deliver();
  return { inbox, talonic, results, deliver };
}

const paused = (inbox) => eventually(async () => (await inbox.api('/status')).body.handlers[0].paused);

test('it tries again after "processing" and a 5xx, then hands over the result', async () => {
  const { inbox, talonic, results } = await against(
    { body: { status: 'processing' } },
    { status: 502, body: '<html>' },
  );
  expect(await inbox.settled()).toMatchObject([{ state: 'done', attempts: 3 }]);
  expect(results).toEqual([{ status: 'complete', total_amount: 5 }]);
  expect(talonic.requests[0].path).toBe('/v1/extractions/a%2F..%2Fb%3Fc');
});

test('"completed" is complete, large numbers keep their digits, and a result without data is not handed over', async () => {
  const body = JSON.stringify(extraction(1, { status: 'completed', data: { n: 0 } })).replace(
    '"n":0',
    '"n":900000000000000001',
  );
  const { inbox, results } = await against({ body: extraction(1, { data: undefined }) }, { body });
  expect(await inbox.settled()).toMatchObject([{ state: 'done', attempts: 2 }]);
  expect(results).toEqual([{ status: 'complete', n: '900000000000000001' }]);
});

const inTwoHours = new Date(Date.now() + 7_200_000);

test.each([
  { 'retry-after': '7200' },
  { 'x-ratelimit-reset': String(Math.floor(inTwoHours / 1000)) },
  { 'x-ratelimit-reset': inTwoHours.toISOString() },
])('a 429 with %j pauses the handler until then, and counts as no attempt', async (headers) => {
  const { inbox } = await against(failure(429, 'QUOTA_EXCEEDED', { headers, retryable: false }));
  await paused(inbox);
  expect(
    await inbox.sql(
      `select round(extract(epoch from paused_until - now()) / 3600) as hours from webhook_inbox.handlers`,
    ),
  ).toEqual([{ hours: '2' }]);
  await inbox.api('/handlers/handler/resume', {});
  expect(await inbox.settled()).toMatchObject([{ state: 'done', attempts: 1 }]);
});

test("Talonic's word on whether to try again is obeyed, and its code is kept, in both forms of an error", async () => {
  const { inbox, talonic, deliver } = await against(failure(404, 'RESOURCE_NOT_FOUND'));
  for (const answer of [
    { body: { status: 'failed' } },
    failure(500, 'OCR_FAILED', { retryable: false }),
    { status: 503, body: { error: { code: 'EXTRACTION_FAILED', message: 'No.', retryable: false } } },
    failure(422, 'INVALID'),
    failure(422, 'LLM_TIMEOUT', { retryable: true }),
  ]) {
    await inbox.settled();
    talonic.answers.push(answer);
    await deliver();
  }
  const dead = (text) => ({ state: 'dead', attempts: 1, error: expect.stringContaining(text) });
  expect(await inbox.settled()).toMatchObject([
    ...['RESOURCE_NOT_FOUND', 'PermanentError', 'OCR_FAILED', 'EXTRACTION_FAILED', 'INVALID'].map(dead),
    { state: 'done', attempts: 2 },
  ]);
});

test('a refused key is reported as such, and its job runs when the handler is resumed', async () => {
  const { inbox } = await against(failure(401, 'UNAUTHORIZED'));
  await paused(inbox);
  expect(await inbox.api.items('/jobs')).toMatchObject([
    { state: 'pending', attempts: 0, message: expect.stringContaining('refused the API key') },
  ]);
  expect(JSON.stringify(inbox.logs)).toContain('refused the API key');
  expect(JSON.stringify(inbox.logs)).not.toContain(API_KEY);

  await inbox.api('/handlers/handler/resume', {});
  expect(await inbox.settled()).toMatchObject([{ state: 'done' }]);
});
