import { expect, test } from 'vitest';
import { fetchExtraction } from 'webhook-inbox/recipes';
import { startInbox, startMock } from '../support/inbox.js';
import { talonicBody } from '../support/sender.js';
import { eventually } from '../support/wait.js';

const COMPLETE = [200, { status: 'complete', data: { total: 5 } }];

/** Talonic gives these answers in turn. */
async function against(...answers) {
  const requests = [];
  const results = [];
  const { url } = await startMock((request, response) => {
    requests.push({ path: request.url, authorization: request.headers.authorization, at: Date.now() });
    const [status, body = '<html>', headers] = answers.shift();
    response.writeHead(status, headers).end(JSON.stringify(body));
  });
  const handler = fetchExtraction({
    apiKey: 'tlnc_key\n',
    baseUrl: url,
    maxAttempts: 3,
    retryDelayMs: () => 0,
    handle: ({ data }) => results.push(data),
  });
  const inbox = await startInbox({ handlers: { handler } });
  await inbox.post('talonic', talonicBody('extraction.complete', { document_id: 'd', extraction_id: 'a/../b?c' }));
  return { inbox, requests, results };
}

test('it tries again after "processing" and a 5xx, then hands over the result', async () => {
  const { inbox, requests, results } = await against([200, { status: 'processing' }], [502], COMPLETE);
  expect(await inbox.settled()).toMatchObject([{ state: 'done', attempts: 3 }]);
  expect(results).toEqual([{ total: 5 }]);
  expect(requests[0]).toMatchObject({ path: '/v1/extractions/a%2F..%2Fb%3Fc', authorization: 'Bearer tlnc_key' });
});

test('429 pauses the handler for Retry-After and spends no attempt', async () => {
  const { inbox, requests } = await against([429, {}, { 'retry-after': '2' }], COMPLETE);
  await eventually(async () => (await inbox.api('/status')).body.handlers[0].paused);
  expect(await inbox.settled()).toMatchObject([{ state: 'done', attempts: 1 }]);
  expect(requests[1].at - requests[0].at).toBeGreaterThanOrEqual(1_990);
});

test.each([[[404]], [[200, { status: 'failed' }]]])('%j is permanent', async (answer) => {
  expect(await (await against(answer)).inbox.settled()).toMatchObject([{ state: 'dead', attempts: 1 }]);
});

test('a refused key is reported as such, and its job runs when the handler is resumed', async () => {
  const { inbox } = await against([401], COMPLETE);
  await eventually(async () => (await inbox.api('/status')).body.handlers[0].paused);
  expect(await inbox.api.items('/jobs')).toMatchObject([
    { state: 'pending', attempts: 0, message: expect.stringContaining('refused the API key') },
  ]);
  expect(JSON.stringify(inbox.logs)).toContain('refused the API key');
  expect(JSON.stringify(inbox.logs)).not.toContain('tlnc_key');

  await inbox.api('/handlers/handler/resume', {});
  expect(await inbox.settled()).toMatchObject([{ state: 'done' }]);
});

test('a missing key stops the start', () => {
  expect(() => fetchExtraction({ apiKey: undefined, handle() {} })).toThrow('needs "apiKey"');
});
