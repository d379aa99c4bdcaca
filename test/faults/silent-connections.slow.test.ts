import { expect, onTestFinished, test } from 'vitest';
import { effectsOf, startInbox, withEffects, writeEffect } from '../support/inbox.js';
import { startProxy } from '../support/net.js';
import { makeProject, writingHandler } from '../support/project.js';
import { CAN_START_POSTGRES, migratedStorage, ON_POSTGRES, ownPostgres } from '../support/storage.js';
import { eventually } from '../support/wait.js';

test.runIf(ON_POSTGRES)('a query whose connection goes silent ends its attempt, and a slow one does not', async () => {
  const { databaseUrl } = await migratedStorage();
  const proxy = await startProxy(databaseUrl);
  onTestFinished(proxy.close);
  const quiet = async (_event, { db, attempt }) => {
    await writeEffect(db, `attempt ${attempt}`);
    if (attempt === 1) proxy.silenceSenderOf('insert into effects');
    await db.query('select');
  };
  const handlers = {
    quiet: withEffects({ retryDelayMs: () => 0, handle: quiet }),
    slow: { on: '*', handle: (_event, { db }) => db.query('select pg_sleep(14)') },
  };
  const inbox = await startInbox({ storage: { databaseUrl: proxy.url }, handlers });
  await inbox.send();

  await eventually(() => inbox.logs.some(({ msg }) => msg === 'attempt failed'), 40_000);
  expect(await inbox.settled(40_000)).toMatchObject([
    { handler: 'quiet', attempts: 2 },
    { handler: 'slow', attempts: 1 },
  ]);
  expect(await effectsOf(inbox)).toEqual(['attempt 2']);
});

test.runIf(CAN_START_POSTGRES)(
  'a job whose commit meets a silent connection runs again, though its lease is renewed',
  async () => {
    const proxy = await startProxy((await migratedStorage()).databaseUrl);
    onTestFinished(proxy.close);
    let calls = 0;
    const write = withEffects({
      retryDelayMs: () => 10,
      async handle(_, { db }) {
        await db.query(`insert into effects values ('once')`);
        if (++calls === 1) proxy.silenceSenderOf('insert into effects');
      },
    });
    const inbox = await startInbox({ storage: { databaseUrl: proxy.url }, handlers: { write } });
    await inbox.send();

    expect(await inbox.settled(50_000)).toMatchObject([{ state: 'done' }]);
    expect(calls).toBe(2);
    expect(await effectsOf(inbox)).toEqual(['once']);
  },
);

test.runIf(CAN_START_POSTGRES)('it stops with 0 on SIGTERM even while the database is silent', async () => {
  const proxy = await startProxy((await ownPostgres()).url);
  onTestFinished(proxy.close);
  const service = await (
    await makeProject({ 'handlers/write.ts': writingHandler() }, { DATABASE_URL: proxy.url, SHUTDOWN_SECONDS: '1' })
  ).serve();
  proxy.silent = true;
  expect((await service.kill('SIGTERM')).code).toBe(0);
});
