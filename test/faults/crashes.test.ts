import { expect, test } from 'vitest';
import { sendBacklog } from '../support/inbox.js';
import { keysWritten, logged, makeProject, writingHandler } from '../support/project.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const LEASE = { LEASE_SECONDS: '2' };

test.runIf(ON_POSTGRES)('after kill -9 under load, every event that got a 200 is written once', async () => {
  const project = await makeProject({ 'handlers/write.ts': writingHandler({ after: 'await sleep(10)' }) }, LEASE);
  const service = await project.serve();
  const acknowledged = [];
  const senders = Array.from({ length: 16 }, async (_, sender) => {
    for (let n = 0; n < 5_000 && !service.ended; n++) {
      const eventId = `${sender}-${n}`;
      if ((await service.send({ eventId }).catch(() => ({}))).status === 200) acknowledged.push(eventId);
    }
  });
  await eventually(() => acknowledged.length > 300);
  await service.kill();
  await Promise.all(senders);

  await project.serve();
  await eventually(async () => (await project.sql('select from webhook_inbox.jobs')).length === 0, 15_000);
  const written = await keysWritten(project);
  expect(written).toEqual(expect.arrayContaining(acknowledged));
  expect(new Set(written).size).toBe(written.length);
  expect((await project.sql('select from effects where attempt = 2')).length).toBeGreaterThan(0);
});

test.runIf(ON_POSTGRES)('a job lost on its last attempt is not starved by a backlog', { tags: 'slow' }, async () => {
  const handler = writingHandler({
    before: 'log.info("began"); await sleep(300)',
    options: 'maxAttempts: 1, concurrency: 1,',
  });
  const project = await makeProject({ 'handlers/write.ts': handler }, LEASE);
  const worker = await project.serve();
  await sendBacklog(worker, 'write', 100);
  await eventually(() => logged(worker, 'began').length > 0);
  await worker.kill();

  await project.serve();
  await eventually(async () => (await project.sql('select from effects where attempt = 2')).length === 1);
  expect((await keysWritten(project)).length).toBeLessThan(50);
});
