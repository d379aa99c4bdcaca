import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { logged } from '../support/project.js';
import { call, SECRETS } from '../support/sender.js';
import { followPage, runBlock } from './follow.js';
import { blocksOf, tablesAfter, textOf } from './pages.js';

test('the tutorial works step by step, on the embedded database and with no secrets set', async () => {
  const variables = Object.fromEntries([...Object.keys(SECRETS), 'DATABASE_URL'].map((name) => [name, undefined]));
  const { project, service } = await followPage('docs/start/tutorial.md', { variables, watch: true });

  expect(logged(service, 'converted a total')).toMatchObject([{ dollars: 1600.625 }]);
  expect(logged(service, 'saved invoices')).toHaveLength(2);
  expect(logged(service, 'attempt failed')[0].error).toMatchObject({
    message: 'No exchange rate for EUR.',
    frames: [expect.stringContaining('convert-totals.ts:11:')],
  });
  const [, token] = /^ADMIN_TOKEN=(\w+)/m.exec(readFileSync(`${project.cwd}/.env`, 'utf8'));
  const jobs = await call(`${service.adminUrl}/api/jobs`, { headers: { authorization: `Bearer ${token}` } });
  expect(jobs.body.items.map(({ handler, state }) => `${handler} ${state}`).sort()).toEqual([
    'convert-totals done',
    'save-invoices done',
    'save-invoices done',
  ]);
}, 180_000);

test("the README's request is saved once by the README's handler, in a project from init", async () => {
  const { project, service } = await followPage('README.md');
  const request = blocksOf(textOf('README.md'), 'sh').at(-1).replace('http://127.0.0.1:3000', service.url);
  expect((await runBlock(request, project)).output).toContain('{"status":"duplicate"}');

  const sql = await tablesAfter(1, project, service);
  expect(await sql('select document_id, status from extractions')).toEqual([
    { document_id: 'doc_1', status: 'Processed' },
  ]);
});
