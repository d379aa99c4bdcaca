import { describe, expect, test } from 'vitest';
import { keysWritten, logged, makeProject, writingHandler } from '../support/project.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually, sleep } from '../support/wait.js';

const LEASE = { LEASE_SECONDS: '2' };

describe.runIf(ON_POSTGRES)('crashes', () => {
  test('after kill -9 under load, every event that got a 200 is written once', async () => {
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

  test('a job lost on its last attempt is not starved by a backlog', async () => {
    const handler = writingHandler({
      before: 'log.info("began"); await sleep(300)',
      options: 'maxAttempts: 1, concurrency: 1,',
    });
    const project = await makeProject({ 'handlers/write.ts': handler }, LEASE);
    const receiver = await project.serve({ ROLE: 'receiver' });
    for (let n = 0; n < 100; n++) await receiver.send({ eventId: `job-${n}` });
    const worker = await project.serve();
    await eventually(() => logged(worker, 'began').length > 0);
    await worker.kill();

    await project.serve();
    await eventually(async () => (await project.sql('select from effects where attempt = 2')).length === 1);
    expect((await keysWritten(project)).length).toBeLessThan(50);
  });

  test('a job that outlasts its lease keeps it', async () => {
    const project = await makeProject(
      { 'handlers/write.ts': writingHandler({ before: 'log.info("began")', after: 'await sleep(5000)' }) },
      LEASE,
    );
    const replicas = [await project.serve(), await project.serve()];
    await replicas[0].send();

    await eventually(async () => (await keysWritten(project)).length === 1);
    expect(replicas.flatMap((replica) => logged(replica, 'began'))).toHaveLength(1);
  });

  test.each([
    ['before its first write', { before: 'log.info("paused"); await sleep(500)' }],
    [
      'holding a lock that its successor needs',
      { before: 'await db.query("lock effects")', after: 'log.info("paused"); await sleep(500)' },
    ],
  ])('a worker frozen %s can commit nothing once its job is taken over', async (_name, steps) => {
    const project = await makeProject({ 'handlers/write.ts': writingHandler(steps) }, LEASE);
    const frozen = await project.serve();
    await frozen.send();
    await eventually(() => logged(frozen, 'paused').length === 1);
    frozen.child.kill('SIGSTOP');
    await project.serve();
    await eventually(async () => (await project.sql('select from webhook_inbox.done_jobs')).length === 1);

    frozen.child.kill('SIGCONT');
    await eventually(() => frozen.logs().some(({ msg }) => msg.startsWith('attempt')));
    await sleep(500);
    expect(await project.sql('select attempt from effects')).toEqual([{ attempt: 2 }]);
    expect((await frozen.send()).status).toBe(200);
  });

  test.each([
    ['its default attempts', ''],
    ['one attempt', 'maxAttempts: 1,'],
  ])('a job with %s that crashes the process dies alone', async (_name, options) => {
    const before =
      'await sleep(200); if (event.dedupeKey === "poison") process.kill(process.pid, "SIGKILL"); await sleep(200)';
    const files = {
      'handlers/write.ts': writingHandler({ before, options: `concurrency: 3, ${options}` }),
      'handlers/bystander.ts': `export default { on: '*', maxAttempts: 1, handle: () => new Promise((done) => setTimeout(done, 400)) };`,
    };
    const project = await makeProject(files, { LEASE_SECONDS: '1' });
    const receiver = await project.serve({ ROLE: 'receiver' });
    for (const eventId of ['a', 'poison', 'b', 'c', 'd']) await receiver.send({ eventId });
    const unfinished = async () => (await project.sql(`select from webhook_inbox.jobs where state <> 'dead'`)).length;

    for (let starts = 0; (await unfinished()) > 0; starts++) {
      expect(starts).toBeLessThan(7);
      const worker = project.start({ ROLE: 'worker' });
      await eventually(async () => worker.ended || (await unfinished()) === 0, 30_000);
    }
    expect(await receiver.api.items('/jobs?state=dead')).toMatchObject([{ handler: 'write', error: 'WorkerCrashed' }]);
    expect(await keysWritten(project)).toEqual(['a', 'b', 'c', 'd']);
  });
});
