import { expect, test } from 'vitest';
import { keysWritten, logged, makeProject, writingHandler } from '../support/project.js';
import { call } from '../support/sender.js';
import { emptyStorage, ON_POSTGRES, tempFolder } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const WRITER = { 'handlers/write.ts': writingHandler() };

test.runIf(ON_POSTGRES)('four starting at once migrate once, and 80 copies racing to them make one event', async () => {
  const project = await makeProject(WRITER, { DATABASE_URL: (await emptyStorage()).databaseUrl });
  const replicas = await Promise.all([1, 2, 3, 4].map(() => project.serve({ LOG_LEVEL: 'debug' })));
  expect(replicas.filter((replica) => logged(replica, 'migrated').length > 0)).toHaveLength(1);

  for (const eventId of ['a', 'b', 'c']) {
    const answers = await Promise.all(
      Array.from({ length: 80 }, (_, n) => replicas[n % 4].send({ eventId, variant: n % 2 })),
    );
    expect(answers.map(({ body }) => body.status).sort()).toEqual(['accepted', ...Array(79).fill('duplicate')]);
  }
  await eventually(async () => (await project.sql('select from webhook_inbox.jobs')).length === 0);
  expect(await keysWritten(project)).toEqual(['a', 'b', 'c']);
  expect(await replicas[0].api.items('/held')).toHaveLength(3);
});

test.runIf(ON_POSTGRES)(
  'a receiver with no handler files and a worker with no keys run apart',
  { tags: 'slow' },
  async () => {
    const project = await makeProject(WRITER);
    const worker = await project.serve({ ROLE: 'worker', WEBHOOK_PRIVATE_KEY: '', TALONIC_WEBHOOK_SECRET: '' });
    const receiver = await project.serve({ ROLE: 'receiver', HANDLERS_DIR: tempFolder() });

    expect([(await worker.send()).status, (await call(`${worker.url}/readyz`)).status]).toEqual([404, 200]);
    await receiver.send({ eventId: 'a' });
    await eventually(async () => (await keysWritten(project)).length === 1);
  },
);
