import { expect, onTestFinished, test, vi } from 'vitest';
import { downloadFile, fetchExtraction, forward, notify, retryExtraction, saveRecords } from 'webhook-inbox/recipes';
import { createTestInbox } from 'webhook-inbox/testing';
import { makeProject } from '../support/project.js';

const secret = 'c2VjcmV0'.repeat(4);
const onward = forward({ on: '*', url: 'http://127.0.0.1/', secret });
const retry = retryExtraction({ apiKey: 'tlnc_key', schemaId: 's' });
const download = downloadFile({ dir: 'files' });

test.each([
  ['needs "apiKey"', fetchExtraction({ apiKey: undefined, handle() {} })],
  ['is still a placeholder', retry.with({ apiKey: 'tlnc_…' })],
  ['has a space', retry.with({ apiKey: 'Bearer tlnc_key' })],
  ['baseUrl of retryExtraction must start with http', retry.with({ baseUrl: 'api.talonic.com' })],
  ['one of "schema" and "schemaId"', retry.with({ schemaId: '' })],
  ['one of "schema" and "schemaId"', retry.with({ schema: { total: 'number' } })],
  ['maxTries', retry.with({ maxTries: Number.POSITIVE_INFINITY })],
  ['must start with http', onward.with({ url: 'localhost:8080' })],
  ['must be base64', onward.with({ secret: 'not base64!' })],
  ['at least 24 bytes', onward.with({ secret: 'whsec_YWJj' })],
  ['needs "dir"', download.with({ dir: '' })],
  ['needs "dir" or "save"', downloadFile({})],
  ['"dir" or "save", but not both', download.with({ save() {} })],
  ['save of downloadFile must be a function', downloadFile({ save: 's3://reports' })],
  ['maxBytes', download.with({ maxBytes: Number(undefined) })],
  ['true or false', download.with({ allowHttp: 'false' })],
  ['addresses or ranges', download.with({ allowAddresses: ['files.internal'] })],
  ['"allowHTTP" is not an option of downloadFile. Did you mean "allowHttp"?', download.with({ allowHTTP: true })],
  ['"retries" is not an option of forward. Did you mean "maxAttempts"?', onward.with({ retries: 3 })],
  ['"on" is not an option of retryExtraction. Use one of: apiKey, baseUrl,', retry.with({ on: 'portal:*' })],
  ['Did you mean "apiKey"?', fetchExtraction({ apikey: 'tlnc_key', handle() {} })],
  ['Did you mean "columns"?', saveRecords({ table: 'bills', colums: {}, map: () => ({}) })],
  ['notify needs "url"', notify({ url: undefined })],
  ['notify needs "url"', notify()],
  ['but not both', notify({ url: 'http://127.0.0.1/', send() {} })],
  ['must be a function', notify({ send: 'ops@example.com' })],
  [/^(?!.*T0KEN).*url of notify must start with http/, notify({ url: 'https://me:T0KEN@127.0.0.1/T0KEN' })],
  ['dashboardUrl of notify must start with http', notify({ send() {}, dashboardUrl: 'inbox.example.com' })],
  ['Did you mean "dashboardUrl"?', notify({ send() {}, dashboardURL: 'https://inbox.example.com' })],
  ['needs "map"', saveRecords({ table: 'bills' })],
])('a bad option stops the start and not the import: %s', async (message, handler) => {
  await expect(createTestInbox({ handlers: { handler } })).rejects.toThrow(message);
});

test('a missing variable stops serve, which names the file', async () => {
  const project = await makeProject({
    'handlers/onward.ts': `import { forward } from 'webhook-inbox/recipes';
      export default forward({ on: '*', url: process.env.FORWARD_URL, secret: '${secret}' });`,
  });
  expect(await project.start().exited).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/onward\.ts.*forward needs "url"/),
  });
});

test('an empty baseUrl means Talonic itself', async () => {
  const fetch = vi.spyOn(globalThis, 'fetch').mockRejectedValue(new Error('Not sent.'));
  onTestFinished(() => fetch.mockRestore());
  const { handle } = fetchExtraction({ apiKey: 'tlnc_key', baseUrl: '', handle() {} });

  await expect(handle({ payload: { data: { extraction_id: 'e' } } }, {})).rejects.toThrow('Not sent.');
  expect(fetch.mock.calls[0][0]).toBe('https://api.talonic.com/v1/extractions/e');
});
