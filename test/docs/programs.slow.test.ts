import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ROOT } from '../support/child.js';
import { startMock } from '../support/inbox.js';
import { launchForTest, makeProject } from '../support/project.js';
import { post, talonicBody } from '../support/sender.js';
import { ON_POSTGRES, tempFolder } from '../support/storage.js';
import { API_KEY, startTalonicApi } from '../support/talonic-api.js';
import { eventually } from '../support/wait.js';
import { examplesOf, linkPackages, tablesAfter } from './pages.js';

const PAYABLE = examplesOf('docs/guides/accounts-payable.md');

test.each(['accounts-payable', 'lender'])("the %s guide's own tests pass, with no environment", async (guide) => {
  const cwd = tempFolder(examplesOf(`docs/guides/${guide}.md`));
  linkPackages(cwd);
  const vitest = launchForTest(`${ROOT}node_modules/.bin/vitest`, ['run', '--testTimeout=60000'], {
    cwd,
    env: { NO_COLOR: '1' },
  });
  expect(await vitest.exited).toMatchObject({ code: 0, stdout: expect.stringContaining('3 passed') });
});

test('saving, posting and reminding take under 40 lines', () => {
  const flow = ['handlers/save-invoices.ts', 'handlers/post-to-erp.ts', 'handlers/remind.ts', 'post.ts'];
  const lines = flow.flatMap((name) => PAYABLE[name].split('\n').slice(1)).filter(Boolean);
  expect(lines.length).toBeLessThan(40);
});

test('a lender gets one filing of a whole set, an alert for one that stalls, and the report', async () => {
  const heard = [];
  const { url } = await startMock(async (request, response) => {
    if (request.method === 'POST') heard.push(await json(request));
    response.end('the report');
  });
  const files = examplesOf('docs/guides/lender.md');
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

  const sql = await tablesAfter(5, project, service);
  expect(await sql('select * from applications')).toEqual([{ id: 'zip', forms }]);
  expect(heard.sort((a, b) => a.type.localeCompare(b.type))).toMatchObject([
    { type: 'app:application.filed', data: { id: 'zip' } },
    { type: 'inbox:group.incomplete', data: { groupId: 'stalled', received: 1, total: 3 } },
  ]);
  const reports = join(project.cwd, 'reports');
  expect(readdirSync(reports).map((name) => readFileSync(join(reports, name), 'utf8'))).toEqual(['the report']);
});

/** The guide as a project, with one mock for the ERP, the mailer and the bank. `onCall` runs before it answers. */
async function startPayable(onCall) {
  const calls = [];
  const { url } = await startMock(async (request, response) => {
    calls.push({ path: request.url, key: request.headers['idempotency-key'], ...(await json(request)) });
    await onCall(calls.length, response);
    response.end();
  });
  const talonic = await startTalonicApi();
  const urls = { ERP_URL: url, MAILER_URL: url, BANK_URL: url, TALONIC_URL: talonic.url };
  const project = await makeProject(PAYABLE, { ...urls, TALONIC_API_KEY: API_KEY, LEASE_SECONDS: '2' });
  return { calls, talonic, project };
}

const deliver = async (service, event, data) =>
  (await post(service.url, 'talonic', talonicBody(event, data))).body.status;

test('accounts payable pays once through a redelivery and a crash, and sorts the documents that failed', async () => {
  let service;
  const { calls, talonic, project } = await startPayable((count) => count === 1 && service.kill());
  const action = { idempotency_key: 'invoice-17', amount: 980.5 };

  service = await project.serve();
  expect(await deliver(service, 'app.action.execute', action)).toBe('accepted');
  await service.exited;
  service = await project.serve();
  expect(await deliver(service, 'app.action.execute', action)).toBe('duplicate');
  await deliver(service, 'extraction.failed', { document_id: 'a', error: { code: 'LLM_TIMEOUT' } });
  await deliver(service, 'extraction.failed', { document_id: 'b', error: { code: 'OCR_FAILED' } });
  expect((await service.api('/replay', { state: 'done', handler: 'pay' })).status).toBe(409);

  const sql = await tablesAfter(3, project, service);
  expect(calls).toEqual(Array(2).fill({ path: '/payments', key: expect.stringMatching(/^[\da-f-]{36}$/), ...action }));
  expect(calls[1].key).toBe(calls[0].key);
  expect(talonic.charged).toMatchObject([{ document_id: 'a' }]);
  expect(await sql('select document, code from reviews')).toEqual([{ document: 'b', code: 'OCR_FAILED' }]);
});

test.runIf(ON_POSTGRES)(
  'over two replicas, a kill and a replay, each row has one key, and no finished row is posted again',
  async () => {
    let doomed;
    const { calls, project } = await startPayable((count) => count === 3 && doomed.kill());
    let survivor;
    [doomed, survivor] = await Promise.all([project.serve(), project.serve()]);
    const jobs = (filter) => survivor.api.items(`/jobs?${filter}`);
    const records = Array.from({ length: 14 }, (_, n) => ({
      data: { vendor_name: 'Acme', invoice_number: String(n), total_amount: n },
    }));

    await deliver(survivor, 'run.completed', { records });
    await eventually(async () => (await jobs('handler=post-to-erp&state=done')).length === 14, 60_000);
    const posts = calls.length;
    await survivor.api('/replay', { state: 'done', handler: 'save-invoices' });
    await project.sql(`update payables set paid_on = current_date where total > 0`);
    await eventually(async () => (await jobs('handler=save-invoices&state=done')).length === 1);
    expect(await jobs('state=scheduled')).toHaveLength(14);
    await survivor.api('/retry', { state: 'scheduled' });

    await tablesAfter(1 + 14 + 14, project, survivor);
    const distinct = (field) => new Set(calls.slice(0, posts).map(field)).size;
    expect({
      rows: distinct(({ id }) => id),
      keys: distinct(({ key }) => key),
      pairs: distinct(({ id, key }) => id + key),
    }).toEqual({ rows: 14, keys: 14, pairs: 14 });
    expect(calls.slice(posts)).toMatchObject([{ path: '/reminders', id: 'Acme/0' }]);
  },
);
