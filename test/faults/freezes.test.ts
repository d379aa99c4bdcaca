import { expect, test } from 'vitest';
import { logged, makeProject, waitForSignal, writingHandler } from '../support/project.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const LEASE = { LEASE_SECONDS: '2' };
const WAIT_FOR_THAW = waitForSignal('SIGCONT', 'frozen');

test.runIf(ON_POSTGRES).each([
  ['before its first write', { before: WAIT_FOR_THAW }],
  ['holding a lock that its successor needs', { before: 'await db.query("lock effects")', after: WAIT_FOR_THAW }],
])('a worker frozen %s can commit nothing once its job is taken over', async (_name, steps) => {
  const project = await makeProject({ 'handlers/write.ts': writingHandler(steps) }, LEASE);
  const frozen = await project.serve();
  await frozen.send({ eventId: 'frozen' });
  await eventually(() => logged(frozen, 'waiting').length === 1);
  frozen.child.kill('SIGSTOP');
  await project.serve();
  await eventually(async () => (await project.sql('select from webhook_inbox.done_jobs')).length === 1);

  frozen.child.kill('SIGCONT');
  await eventually(() => frozen.logs().some(({ msg }) => msg.startsWith('attempt')));
  expect((await frozen.send()).status).toBe(200);
  // Once the process has ended, it can commit nothing more.
  await frozen.kill('SIGTERM');
  expect(await project.sql(`select attempt from effects where key = 'frozen'`)).toEqual([{ attempt: 2 }]);
});
