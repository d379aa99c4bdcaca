import { describe, expect, test } from 'vitest';
import { startInbox } from '../support/inbox.js';
import { keysWritten, makeProject, writingHandler } from '../support/project.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

async function expectOnlyPoisonToFail(options) {
  const before =
    'await sleep(200); if (event.dedupeKey === "poison") process.kill(process.pid, "SIGKILL"); await sleep(200)';
  const files = {
    'handlers/write.ts': writingHandler({ before, options: `concurrency: 3, ${options}` }),
    'handlers/bystander.ts': `export default { on: '*', maxAttempts: 1, handle: () => new Promise((done) => setTimeout(done, 400)) };`,
  };
  const project = await makeProject(files, { LEASE_SECONDS: '1' });
  await (await project.serve()).kill('SIGTERM');
  const receiver = await startInbox({ storage: { databaseUrl: project.env.DATABASE_URL }, role: 'receiver' });
  for (const eventId of ['a', 'poison', 'b', 'c', 'd']) await receiver.send({ eventId });
  const unfinished = async () => (await project.sql(`select from webhook_inbox.jobs where state <> 'dead'`)).length;

  for (let starts = 0; (await unfinished()) > 0; starts++) {
    expect(starts).toBeLessThan(7);
    const worker = project.start({ ROLE: 'worker' });
    await eventually(async () => worker.ended || (await unfinished()) === 0, 30_000);
  }
  expect(await receiver.api.items('/jobs?state=dead')).toMatchObject([{ handler: 'write', error: 'WorkerCrashed' }]);
  expect(await keysWritten(project)).toEqual(['a', 'b', 'c', 'd']);
}

describe.runIf(ON_POSTGRES)('a job that crashes the process is the only one to fail permanently', () => {
  test('with one attempt', () => expectOnlyPoisonToFail('maxAttempts: 1,'));
  test('with its default attempts', { tags: 'slow' }, () => expectOnlyPoisonToFail(''));
});
