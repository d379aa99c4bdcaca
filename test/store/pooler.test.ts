import { describe, expect, test } from 'vitest';
import { startPgBouncer } from '../support/hosts.js';
import { effectsOf, gate, startInbox, withEffects } from '../support/inbox.js';
import { query } from '../support/postgres.js';
import { findProgram } from '../support/programs.js';
import { makeProject } from '../support/project.js';
import { migratedStorage, ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const PGBOUNCER_DEFAULT = 20;

describe.runIf(ON_POSTGRES && findProgram('pgbouncer'))("behind PgBouncer's default pool", () => {
  test('deliveries get 200 while the slow handlers of three replicas want every connection', async () => {
    const direct = (await migratedStorage()).databaseUrl;
    const storage = { databaseUrl: await startPgBouncer(direct, PGBOUNCER_DEFAULT) };
    const finish = gate();
    let [wanting, holding] = [0, 0];
    const slow = withEffects({
      maxAttempts: 1,
      async handle({ dedupeKey }, { db }) {
        wanting++;
        await db.query('insert into effects values ($1)', [dedupeKey]);
        holding++;
        await finish.opened;
      },
    });
    const replicas = await Promise.all([1, 2, 3].map(() => startInbox({ storage, handlers: { slow } })));
    const sendToEach = async () => (await Promise.all(replicas.map(({ send }) => send()))).map(({ status }) => status);

    for (let round = 0; round < 10; round++) expect(await sendToEach()).toEqual([200, 200, 200]);
    await eventually(() => wanting === 30 && holding >= 12);
    expect(await sendToEach()).toEqual([200, 200, 200]);
    expect(holding).toBe(12);

    finish.open();
    const jobs = await replicas[0].settled();
    expect(jobs.map(({ state, attempts }) => `${state} ${attempts}`)).toEqual(Array(33).fill('done 1'));
    expect(await effectsOf(replicas[0])).toHaveLength(33);
  });

  test.each(['select', 'select 1 / 0'])(
    'a handler that waits after "%s" leaves room for deliveries and other handlers',
    async (text) => {
      const storage = { databaseUrl: await startPgBouncer((await migratedStorage()).databaseUrl, PGBOUNCER_DEFAULT) };
      const [finish, quickRan] = [gate(), gate()];
      let holding = 0;
      const slow = {
        on: 'portal:slow',
        handle: (_event, { db }) => db.query(text).finally(() => ++holding && finish.opened),
      };
      const quick = { on: 'portal:quick', handle: (_event, { db }) => db.query('select').then(quickRan.open) };
      const replicas = await Promise.all([1, 2].map(() => startInbox({ storage, handlers: { slow, quick } })));
      for (let round = 0; round < 10; round++)
        await Promise.all(replicas.map(({ send }) => send({ webhookType: 'slow' })));
      await eventually(() => holding >= 12);

      expect((await replicas[0].send({ webhookType: 'quick' })).status).toBe(200);
      await quickRan.opened;
      expect(holding).toBe(12);
      finish.open();
    },
  );

  test('a job that times out while it waits for a connection counts no attempt, and runs later', async () => {
    const direct = (await migratedStorage()).databaseUrl;
    const options = { storage: { databaseUrl: await startPgBouncer(direct) }, databasePoolSize: 4 };
    const [finish, timedOut] = [gate(), gate()];
    let holding = 0;
    const slow = withEffects({
      on: 'portal:slow',
      handle: (_event, { db }) => db.query('select').then(() => ++holding && finish.opened),
    });
    const quick = withEffects({
      on: 'portal:quick',
      timeoutMs: 500,
      maxAttempts: 1,
      async handle(_event, { db, signal }) {
        signal.addEventListener('abort', timedOut.open);
        await db.query(`insert into effects values ('quick')`);
      },
    });
    const busy = await startInbox({ ...options, handlers: { slow } });
    const waiting = await startInbox({ ...options, handlers: { quick } });
    await Promise.all([1, 2].map(() => busy.send({ webhookType: 'slow' })));
    await eventually(() => holding === 2);

    await waiting.send({ webhookType: 'quick' });
    await timedOut.opened;
    finish.open();

    expect(await waiting.settled()).toMatchObject(Array(3).fill({ state: 'done', attempts: 1 }));
    expect(await query(direct, 'table effects')).toEqual([{ note: 'quick' }]);
  });

  test("doctor names the pooler, and warns until DATABASE_POOL_SIZE states the pooler's size", async () => {
    const DATABASE_URL = await startPgBouncer((await migratedStorage()).databaseUrl, PGBOUNCER_DEFAULT);
    const project = await makeProject({}, { DATABASE_URL });
    const [unset, set] = await Promise.all(
      [{}, { DATABASE_POOL_SIZE: '40' }].map((env) => project.run(['doctor'], env)),
    );

    expect(unset.stdout).toMatch(/^warning +A pooler.* at most 14 .*\n.*Set DATABASE_POOL_SIZE/m);
    expect(set.stdout).toMatch(/^ok +A pooler.* at most 34 /m);
    expect(unset.stdout).not.toContain('The database allows');
  });
});
