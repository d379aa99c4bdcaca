import { json } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { ROOT } from '../support/child.js';
import { startMock } from '../support/inbox.js';
import { freePort } from '../support/net.js';
import { launchForTest, logged, makeProject } from '../support/project.js';
import { portalBody, post } from '../support/sender.js';
import { ON_POSTGRES, tempFolder } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { examplesOf, linkPackages, tablesAfter } from './pages.js';

test("the README's handler saves a sample", async () => {
  const project = await makeProject(examplesOf('README.md'));
  const service = await project.serve();
  await project.run(['send', 'talonic:run.completed', '--url', service.url]);

  const sql = await tablesAfter(1, project, service);
  expect(await sql('select total from invoices')).toEqual([{ total: '1280.5' }]);
});

test('the workflow posts and saves each row once', async () => {
  const posted = [];
  const { url } = await startMock(async (request, response) => response.end(String(posted.push(await json(request)))));
  const project = await makeProject(examplesOf('docs/guides/workflows.md'), { ERP_URL: url });
  const service = await project.serve();
  for (const _ of [1, 2]) await project.run(['send', 'talonic:run.completed', '--url', service.url]);

  const sql = await tablesAfter(4, project, service);
  expect(posted).toEqual([{ number: '1042', total: 1280.5 }]);
  expect(await sql('select * from totals')).toEqual([{ number: '1042', total: '1280.5' }]);
});

test('the example test passes against the example handler', async () => {
  const cwd = tempFolder(examplesOf('docs/reference/handlers.md', 'docs/guides/testing.md'));
  linkPackages(cwd);
  const result = await launchForTest(`${ROOT}node_modules/.bin/vitest`, ['run'], { cwd, env: { NO_COLOR: '1' } })
    .exited;
  expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining('1 passed') });
});

test('the recipes and the alert handler work as shown', async () => {
  const forwarded = [];
  const { url } = await startMock(async (request, response) => {
    if (request.method === 'POST') forwarded.push((await json(request)).type);
    response.end('{"id":"e","status":"complete","document":{},"confidence":{},"data":{"total":5}}');
  });
  const project = await makeProject(examplesOf('docs/reference/recipes.md', 'docs/reference/metrics.md'), {
    TALONIC_API_KEY: 'key',
    TALONIC_URL: url,
    FORWARD_URL: url,
    FORWARD_SECRET: 'c2VjcmV0'.repeat(4),
  });
  const service = await project.serve();
  for (const type of ['talonic:run.completed', 'talonic:extraction.complete'])
    await project.run(['send', type, '--url', service.url]);
  await post(service.url, 'portal', 'held');

  const sql = await tablesAfter(5, project, service);
  expect(await sql('select file, data from invoices, results')).toEqual([
    { file: 'invoice-1042.pdf', data: { total: 5 } },
  ]);
  expect(forwarded.sort()).toEqual(['inbox:delivery.held', 'talonic:extraction.complete', 'talonic:run.completed']);
});

test.runIf(ON_POSTGRES)('the Express app takes a delivery, and ends by itself after SIGTERM', async () => {
  const port = await freePort();
  const { cwd, env } = await makeProject(
    { 'server.mjs': examplesOf('docs/guides/express.md')['server.ts'] },
    { PORT: port },
  );
  linkPackages(cwd);
  const app = launchForTest(process.execPath, ['server.mjs'], { cwd, env });

  await eventually(() => post(`http://127.0.0.1:${port}`, 'portal', portalBody()));
  await eventually(() => logged(app, 'got portal:extraction').length === 1);
  expect((await app.kill('SIGTERM')).code).toBe(0);
});
