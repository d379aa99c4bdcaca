import { describe, expect, test } from 'vitest';
import { keysWritten, logged, makeProject, writingHandler } from '../support/project.js';
import { call, portalBody, sign } from '../support/sender.js';
import { openUpload } from '../support/socket.js';
import { emptyStorage, ON_POSTGRES, tempFolder } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const WRITER = { 'handlers/write.ts': writingHandler() };

describe.runIf(ON_POSTGRES)('replicas', () => {
  test('four starting at once migrate once, and 80 copies racing to them make one event', async () => {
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

  test('a build older than the schema says so and does not start', async () => {
    const project = await makeProject();
    await project.run(['migrate']);
    await project.sql('insert into webhook_inbox.migrations (version) values (999)');
    expect(await project.run(['serve'])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/version 999.*older/),
    });
  });

  test('a receiver with no handler files and a worker with no keys run apart', async () => {
    const project = await makeProject(WRITER);
    const worker = await project.serve({ ROLE: 'worker', WEBHOOK_PRIVATE_KEY: '', TALONIC_WEBHOOK_SECRET: '' });
    const receiver = await project.serve({ ROLE: 'receiver', HANDLERS_DIR: tempFolder() });

    expect([(await worker.send()).status, (await call(`${worker.url}/readyz`)).status]).toEqual([404, 200]);
    await receiver.send({ eventId: 'a' });
    await eventually(async () => (await keysWritten(project)).length === 1);
  });

  test('in a rolling deploy, old replicas make jobs for a new handler and a new type, and leave them to the new one', async () => {
    const project = await makeProject({ 'handlers/write.ts': writingHandler({ options: `on: 'portal:extraction'` }) });
    const next = { HANDLERS_DIR: tempFolder({ 'write.ts': writingHandler(), 'added.ts': writingHandler() }) };
    const old = await project.serve();
    await (await project.serve(next)).kill('SIGTERM');
    await old.send({ eventId: 'old type' });
    await old.send({ eventId: 'new type', webhookType: 'new' });
    await eventually(async () => (await keysWritten(project)).length === 1);
    expect((await old.api('/status')).body.handlers).toMatchObject([
      { name: 'added', unserved: 2 },
      { name: 'write', unserved: 1 },
    ]);

    await project.serve(next);
    await eventually(async () => (await keysWritten(project)).length === 4);
    expect(await keysWritten(project)).toEqual(['new type', 'new type', 'old type', 'old type']);
  });

  test("an old worker that restarts does not undo a new receiver's subscription", async () => {
    const project = await makeProject({ 'handlers/write.ts': writingHandler({ options: `on: 'portal:extraction'` }) });
    const receiver = await project.serve({
      ROLE: 'receiver',
      HANDLERS_DIR: tempFolder({ 'write.ts': writingHandler() }),
    });
    await project.serve({ ROLE: 'worker' });
    await receiver.send({ webhookType: 'new' });

    expect(await receiver.api.items('/jobs')).toMatchObject([{ type: 'portal:new', state: 'pending' }]);
  });

  test('a stricter default isolation level is refused with its fix', async () => {
    const project = await makeProject();
    await project.sql(
      `alter database ${new URL(project.env.DATABASE_URL).pathname.slice(1)} set default_transaction_isolation = serializable`,
    );
    expect(await project.run(['serve'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("= 'read committed'"),
    });
  });

  test('on SIGTERM it turns unready, answers what is in flight, and frees unfinished jobs without spending an attempt', async () => {
    const after =
      'log.info("began"); await sleep(event.dedupeKey === "endless" ? Number(process.env.WAIT ?? 0) : 1000)';
    const project = await makeProject({ 'handlers/write.ts': writingHandler({ after }) }, { SHUTDOWN_SECONDS: '3' });
    const service = await project.serve({ WAIT: '600000' });
    const body = portalBody({ eventId: 'in flight' });
    const upload = openUpload(service.url, { 'content-length': body.length, 'x-signature': sign(body) });
    for (const eventId of ['endless', 'brief']) await service.send({ eventId });
    await eventually(() => logged(service, 'began').length === 2);

    const exited = service.kill('SIGTERM');
    await eventually(async () => (await call(`${service.url}/readyz`)).status === 503);
    expect((await service.send()).status).toBe(503);
    upload.socket.write(body);
    expect(await upload.status()).toBe(200);
    expect((await exited).code).toBe(0);
    expect(await keysWritten(project)).toEqual(['brief']);
    expect(await project.sql('select state, attempts from webhook_inbox.jobs')).toEqual(
      Array(2).fill({ state: 'ready', attempts: 0 }),
    );

    await project.serve();
    await eventually(async () => (await project.sql('select from effects where attempt = 1')).length === 3);
  });
});
