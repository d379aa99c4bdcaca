import { json } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { startMock } from '../support/inbox.js';
import { freePort } from '../support/net.js';
import { launchForTest, logged, makeProject } from '../support/project.js';
import { portalBody, post } from '../support/sender.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { examplesOf, linkPackages, tablesAfter } from './pages.js';

test('the recipes work as shown', async () => {
  const forwarded = [];
  const { url } = await startMock(async (request, response) => {
    if (request.method === 'POST') forwarded.push((await json(request)).type);
    response.end('{"id":"e","status":"complete","document":{},"confidence":{},"data":{"total":5}}');
  });
  const project = await makeProject(examplesOf('docs/reference/recipes.md'), {
    TALONIC_API_KEY: 'key',
    TALONIC_URL: url,
    CHAT_URL: url,
    FORWARD_URL: url,
    FORWARD_SECRET: 'c2VjcmV0'.repeat(4),
  });
  const service = await project.serve();
  for (const type of ['talonic:run.completed', 'talonic:extraction.complete'])
    await project.run(['send', type, '--url', service.url]);

  const sql = await tablesAfter(4, project, service);
  expect(await sql('select file, total, data from invoice_totals, results')).toEqual([
    { file: 'invoice-1042.pdf', total: '1280.5', data: { total: 5 } },
  ]);
  expect(forwarded.sort()).toEqual(['talonic:extraction.complete', 'talonic:run.completed']);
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
