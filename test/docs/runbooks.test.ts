import { dirname } from 'node:path';
import { expect, test } from 'vitest';
import { CLI } from '../support/child.js';
import { postgresProgram } from '../support/postgres.js';
import { launchForTest, makeProject } from '../support/project.js';
import { portalBody, post, sign, talonicBody } from '../support/sender.js';
import { CAN_START_POSTGRES, ownPostgres, writeFiles } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { blocksOf, examplesOf, textOf } from './pages.js';

const HANDLER = {
  'handlers/save-invoices.ts': `export default { on: 'talonic:run.completed', maxAttempts: 1,
    handle({ payload }) { if (payload.data.odd && !process.env.MENDED) throw new Error('bug'); } };`,
};

/** Runs a runbook's `index`th block of commands, answering yes to each question. */
async function follow(heading, index, project, service, variables = {}) {
  const section = textOf('docs/operations.md')
    .split(/^#+ /m)
    .find((text) => text.startsWith(heading));
  const script = blocksOf(section, 'sh')[index].replaceAll('npx webhook-inbox', `echo y | ${process.execPath} ${CLI}`);
  const env = { ...project.env, ADMIN_URL: service.adminUrl, ...variables };
  const result = await launchForTest('sh', ['-ec', script], { cwd: project.cwd, env }).exited;
  expect(result).toMatchObject({ code: 0 });
  return result.stdout;
}

const run = (service, data) => post(service.url, 'talonic', talonicBody('run.completed', { records: [], ...data }));
const jobsIn = (service, state, count) =>
  eventually(async () => (await service.api.items(`/jobs?state=${state}`)).length === count);

test('finding a document, diagnosing silence and 401s, and erasing a customer', async () => {
  const body = portalBody();
  const project = await makeProject({ ...HANDLER, 'body.json': body });
  const service = await project.serve();
  await run(service, { file: 'invoice-1042.pdf', customer: 'cust_42' });
  await run(service, { customer: 'cust_421' });
  await post(service.url, 'portal', body, {});
  await eventually(async () => (await service.api('/status')).body.sources[0].refusals.signature_missing);
  const [, { id }] = await service.api.items('/events');

  expect(await follow('Operations', 0, project, service, { EVENT_ID: id })).toMatch(
    new RegExp(`${id}.*save-invoices: done.*invoice-1042`, 's'),
  );
  expect(await follow('Nothing arrives', 0, project, service, { PUBLIC_URL: service.url })).toContain('"accepted"');
  expect(await follow('Everything gets 401', 0, project, service, { SIGNATURE: sign(body) })).toMatch(
    /1 signature_missing.*WEBHOOK_PRIVATE_KEY signed/s,
  );
  expect(await follow('Erasing', 0, project, service)).toContain('Erased 1 stored body');
});

test('mending a bug, a changed shape and a key, across one restart', async () => {
  const project = await makeProject(HANDLER);
  const before = await project.serve();
  for (const data of [{}, { odd: true }, { records: 'another shape' }]) await run(before, data);
  await jobsIn(before, 'dead', 1);
  const variables = { HELD_ID: (await before.api.items('/held'))[0].id };
  await follow('A handler had a bug', 0, project, before);
  expect(await follow('A payload changed', 0, project, before, variables)).toContain('data.records');
  await before.kill('SIGTERM');

  writeFiles(project.cwd, examplesOf('docs/operations.md'));
  const service = await project.serve({
    MENDED: '1',
    TALONIC_WEBHOOK_SECRET: 'new',
    TALONIC_WEBHOOK_SECRET_PREVIOUS: project.env.TALONIC_WEBHOOK_SECRET,
  });
  expect(await follow('A handler had a bug', 1, project, service)).toMatch(
    /Replayed 1 dead job.*Replayed [12] done job/s,
  );
  expect(await follow('A payload changed', 1, project, service, variables)).toContain('Released as event');
  expect((await run(service, {})).status).toBe(200);
  await jobsIn(service, 'done', 4);
});

test.runIf(CAN_START_POSTGRES)('a restored backup still dedupes, and its jobs can be replayed', async () => {
  const [old, restored] = [await ownPostgres(), await ownPostgres()];
  const project = await makeProject(HANDLER, {
    DATABASE_URL: old.url,
    PATH: `${dirname(postgresProgram('initdb'))}:${process.env.PATH}`,
  });
  const before = await project.serve();
  await before.send({ eventId: 'kept' });
  await run(before, { odd: true });
  await jobsIn(before, 'dead', 1);
  for (const index of [0, 1]) await follow('Backup', index, project, before, { NEW_DATABASE_URL: restored.url });

  const service = await project.serve({ DATABASE_URL: restored.url, MENDED: '1' });
  expect((await service.send({ eventId: 'kept' })).body.status).toBe('duplicate');
  await service.api('/replay', {});
  await jobsIn(service, 'done', 1);
});
