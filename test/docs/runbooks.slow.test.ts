import { expect, test } from 'vitest';
import { makeProject } from '../support/project.js';
import { post, talonicBody } from '../support/sender.js';
import { writeFiles } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { followSection } from './follow.js';
import { examplesOf } from './pages.js';

const PAGE = 'docs/operate/runbooks.md';

const HANDLER = {
  'handlers/save-invoices.ts': `import { RetryLater } from 'webhook-inbox';
    export default { on: 'talonic:run.completed', maxAttempts: 1, handle({ payload: { data } }) {
      if (process.env.FIXED) return;
      if (data.odd) throw new Error(data.odd);
      if (data.busy) throw new RetryLater({ delayMs: 4 * 3_600_000 });
    } };`,
};

const follow = (heading, index, project, service, variables = {}) =>
  followSection(PAGE, heading, index, project, { ADMIN_URL: service.adminUrl, ...variables });

const run = (service, data, fields?) =>
  post(service.url, 'talonic', talonicBody('run.completed', { records: [], ...data }, fields));
const jobsIn = (service, state, count) =>
  eventually(async () => (await service.api.items(`/jobs?state=${state}`)).length === count);

test('finding a document, cancelling and dismissing, and erasing a customer', async () => {
  const project = await makeProject(HANDLER);
  const service = await project.serve();
  await run(service, { records: [{ filename: 'Invoice-1042.pdf', data: {} }], customer: 'cust_42' });
  await run(service, { customer: 'cust_421', odd: 'A test document' }, { delivery_id: 'twice' });
  await run(service, { busy: true });
  await run(service, { resent: true }, { delivery_id: 'twice' });
  await jobsIn(service, 'dead', 1);
  await jobsIn(service, 'done', 1);
  const [busy, , { id }] = await service.api.items('/events?source=talonic');
  const [held] = await service.api.items('/held');

  expect(await follow('Find out', 0, project, service, { EVENT_ID: id })).toMatch(
    new RegExp(`${id}.*save-invoices: done.*Invoice-1042`, 's'),
  );
  expect(await follow('A job should never', 0, project, service, { EVENT_ID: busy.id })).toMatch(
    /Cancelled 1 unfinished job.*Dismissed 1 dead job.*admin +dismissed 1 dead job.*not real invoices.*entered by hand/s,
  );
  expect(await follow('A known event', 0, project, service, { HELD_ID: held.id })).toContain(
    'Dismissed 1 held delivery',
  );
  expect(
    await followSection('docs/operate/erasure.md', 'Erase one', 0, project, { ADMIN_URL: service.adminUrl }),
  ).toContain('Erased 1 stored body');
});

test('fixing a bug, an outage and a changed shape, across one restart', async () => {
  const project = await makeProject(HANDLER);
  const before = await project.serve();
  for (const data of [{}, { odd: 'a bug' }, { busy: true }, { records: 'another shape' }]) await run(before, data);
  await eventually(async () =>
    (await before.api.items('/jobs')).every(({ state, error }) => state === 'done' || error),
  );
  const variables = { HELD_ID: (await before.api.items('/held'))[0].id };
  expect(await follow('A handler had a bug', 0, project, before)).toContain('a bug');
  expect(await follow('A payload changed', 0, project, before, variables)).toContain('data.records');
  await before.kill('SIGTERM');

  writeFiles(project.cwd, examplesOf(PAGE));
  const service = await project.serve({ FIXED: '1' });
  expect(await follow('A handler had a bug', 1, project, service)).toMatch(/Replayed 1 done job.*Replayed 1 dead job/s);
  expect(await follow('A service is back', 0, project, service)).toContain('Retried 1 waiting job');
  expect(await follow('A payload changed', 1, project, service)).toContain('Released 1 held delivery');
  await jobsIn(service, 'done', 4);
});
