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
import { examplesOf, linkPackages, tablesAfter, tablesOf } from './pages.js';

const PAYABLE = examplesOf('docs/guides/accounts-payable.md');

const GUIDES = { 'accounts-payable': 3, lender: 3, timers: 1, cron: 1, joins: 1, partitions: 1 };

test.each(Object.entries(GUIDES))("the %s guide's own tests pass, with no environment", async (guide, count) => {
  const cwd = tempFolder(examplesOf(`docs/guides/${guide}.md`));
  linkPackages(cwd);
  const vitest = launchForTest(
    `${ROOT}node_modules/.bin/vitest`,
    ['run', '--testTimeout=60000', '--hookTimeout=60000'],
    {
      cwd,
      env: { NO_COLOR: '1' },
    },
  );
  expect(await vitest.exited).toMatchObject({ code: 0, stdout: expect.stringContaining(`${count} passed (${count})`) });
});

test('saving, posting and reminding take under 40 lines', () => {
  const flow = ['handlers/save-invoices.ts', 'handlers/post-to-erp.ts', 'handlers/remind.ts', 'post.ts'];
  const lines = flow.flatMap((name) => PAYABLE[name].split('\n').slice(1)).filter(Boolean);
  expect(lines.length).toBeLessThan(40);
});

test('a lender files each whole loan once, from shuffled and repeated results, and keeps one timer for each loan', async () => {
  const project = await makeProject(examplesOf('docs/guides/lender.md'));
  const service = await project.serve();
  const documents = ['returns', 'statement', 'fee'];
  const loans = Array.from({ length: 8 }, (_, n) => `L-${n}`);
  const results = loans.flatMap((loanId, n) =>
    documents.slice(n === 0 ? 1 : 0).map((document) => ({
      _id: document,
      eventId: `${loanId}-${document}`,
      metadata: { loanId, document, broker: `broker-${n % 2}` },
    })),
  );
  const twice = [...results, ...results];
  const [shuffled] = fc.sample(fc.shuffledSubarray(twice, { minLength: twice.length }), { seed: 7, numRuns: 1 });

  await Promise.all(shuffled.map(service.send));
  await eventually(async () => (await service.api.items('/jobs?state=done')).length === results.length + 7, 40_000);
  expect(await service.api.items('/jobs?state=scheduled')).toMatchObject(loans.map(() => ({ type: 'app:loan.quiet' })));
  const sql = await tablesOf(project, service);
  expect(await sql('select * from loan_files order by id')).toEqual(
    loans.slice(1).map((id) => ({ id, results: documents })),
  );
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
