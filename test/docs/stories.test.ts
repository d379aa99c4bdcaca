import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { startMock } from '../support/inbox.js';
import { makeProject } from '../support/project.js';
import { post, talonicBody } from '../support/sender.js';
import { examplesOf, tablesAfter } from './pages.js';

test('a lender gets one summary of a whole set, an alert for one that stalls, and the report', async () => {
  const alerts = [];
  const { url } = await startMock(async (request, response) => {
    if (request.method === 'POST') alerts.push(await json(request));
    response.end('the report');
  });
  const files = examplesOf('docs/lender.md');
  // The one change to the guide: this file server is on loopback, which the recipe refuses by default.
  files['handlers/reports.ts'] = files['handlers/reports.ts'].replace(
    "'reports'",
    "'reports', allowHttp: true, allowAddresses: ['127.0.0.1']",
  );
  const project = await makeProject(files, {
    FORWARD_URL: url,
    FORWARD_SECRET: 'c2VjcmV0'.repeat(4),
    GROUP_TIMEOUT_SECONDS: '4',
  });
  const service = await project.serve();
  const forms = Array.from({ length: 12 }, (_, n) => `form-${n}`);
  const parts = ['classification', 'extraction'].flatMap((kind) =>
    forms.map((_id, n) => ({
      _id,
      eventId: `${kind}-${n}`,
      [`${kind}GroupId`]: 'zip',
      [`${kind}GroupIndex`]: n + 1,
      [`${kind}GroupTotal`]: 12,
    })),
  );
  const [shuffled] = fc.sample(fc.shuffledSubarray([...parts, ...parts], { minLength: 48 }), { seed: 7, numRuns: 1 });

  await Promise.all(shuffled.map(service.send));
  await service.send({ extractionGroupId: 'stalled', extractionGroupIndex: 1, extractionGroupTotal: 3 });
  await service.send({ downloadUrl: `${url}/report.pdf?signature=x` });

  const sql = await tablesAfter(4, project, service);
  expect(await sql('select * from applications')).toEqual([{ id: 'zip', forms }]);
  expect(alerts).toMatchObject([
    { type: 'inbox:group.incomplete', data: { groupId: 'stalled', received: 1, total: 3 } },
  ]);
  const reports = join(project.cwd, 'reports');
  expect(readdirSync(reports).map((name) => readFileSync(join(reports, name), 'utf8'))).toEqual(['the report']);
});

test('accounts payable saves rows, pays once through a redelivery and a crash, and routes failures', async () => {
  const calls = [];
  let service;
  const bank = await startMock(async (request, response) => {
    calls.push({ key: request.headers['idempotency-key'], ...(await json(request)) });
    if (calls.length === 1) await service.kill();
    response.end();
  });
  const project = await makeProject(examplesOf('docs/accounts-payable.md'), { BANK_URL: bank.url, LEASE_SECONDS: '2' });
  const deliver = async (event, data) => (await post(service.url, 'talonic', talonicBody(event, data))).body.status;
  const action = { idempotency_key: 'invoice-17', amount: 980.5 };

  service = await project.serve();
  expect(await deliver('app.action.execute', action)).toBe('accepted');
  await service.exited;
  service = await project.serve();
  expect(await deliver('app.action.execute', action)).toBe('duplicate');
  await deliver('run.completed', { records: [{ data: { vendor_name: 'Acme', total_amount: 980.5 } }] });
  await deliver('extraction.failed', { document_id: 'a', error: { code: 'timeout' } });
  await deliver('extraction.failed', { document_id: 'b', error: { code: 'unreadable' } });
  expect((await service.api('/replay', { state: 'done', handler: 'pay' })).status).toBe(409);

  const sql = await tablesAfter(4, project, service);
  expect(calls).toEqual(Array(2).fill({ key: expect.stringMatching(/^[\da-f-]{36}$/), ...action }));
  expect(calls[1].key).toBe(calls[0].key);
  expect(await sql('select vendor, total from invoices')).toEqual([{ vendor: 'Acme', total: '980.5' }]);
  expect(await sql('select * from follow_ups order by 1')).toEqual([
    { document: 'a', queue: 'extract again' },
    { document: 'b', queue: 'review by hand' },
  ]);
});
