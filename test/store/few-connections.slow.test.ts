import { randomUUID } from 'node:crypto';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openDatabase } from '../../src/store/db/open.ts';
import { ROUTES } from '../support/hosts.js';
import { effectsOf, gate, startInbox, withEffects } from '../support/inbox.js';
import { query } from '../support/postgres.js';
import { makeProject } from '../support/project.js';
import { connect, emptyStorage, ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

/** The URL of an empty database for a role that may have so many connections. */
async function limitedRole(limit) {
  const role = `role_${randomUUID().slice(0, 8)}`;
  await query(process.env.TEST_DATABASE_URL, `create role ${role} login password 'x' connection limit ${limit}`);
  onTestFinished(() => query(process.env.TEST_DATABASE_URL, `drop role ${role}`));
  const url = new URL((await emptyStorage()).databaseUrl);
  await query(
    url.href,
    `alter database ${url.pathname.slice(1)} owner to ${role}; grant all on schema public to ${role}`,
  );
  return Object.assign(url, { username: role, password: 'x' }).href;
}

describe.runIf(ON_POSTGRES)('few connections', () => {
  const slowWriter = withEffects({
    maxAttempts: 1,
    concurrency: 20,
    async handle({ dedupeKey }, { db }) {
      await db.query('insert into effects select $1::text from pg_sleep(0.2)', [dedupeKey]);
    },
  });

  test('two replicas on a role of 12, two of them taken, accept every delivery and count no failed attempt', async () => {
    const storage = { databaseUrl: await limitedRole(12) };
    await Promise.all([connect(storage.databaseUrl), connect(storage.databaseUrl)]);
    const start = () => startInbox({ storage, handlers: { slowWriter } });
    const replicas = [await start(), await start()];

    const statuses = [];
    for (let round = 0; round < 4; round++) {
      const answers = await Promise.all(Array.from({ length: 10 }, (_, n) => replicas[n % 2].send()));
      statuses.push(...answers.map(({ status }) => status));
    }
    expect(statuses).toEqual(Array(40).fill(200));
    const jobs = await replicas[0].settled(50_000);
    expect(jobs.map(({ state, attempts }) => `${state} ${attempts}`)).toEqual(Array(40).fill('done 1'));
    expect(await effectsOf(replicas[1])).toHaveLength(40);
  });

  test('when an app takes every free connection, deliveries are accepted, and jobs wait for one', async () => {
    const databaseUrl = await limitedRole(30);
    let handlersPid = 0;
    const refused = gate();
    const writer = {
      ...slowWriter,
      async setup(context) {
        await slowWriter.setup(context);
        handlersPid = (await context.db.query('select pg_backend_pid() as pid')).rows[0].pid;
      },
      handle: (event, context) => slowWriter.handle(event, context).finally(refused.open),
    };
    const inbox = await startInbox({ storage: { databaseUrl }, handlers: { writer } });
    const { username } = new URL(databaseUrl);
    const server = (text) => query(process.env.TEST_DATABASE_URL, text);
    await server(`alter role ${username} connection limit 0`);
    await server(`select pg_terminate_backend(${handlersPid}, 5000)`);

    const answers = await Promise.all(Array.from({ length: 30 }, () => inbox.send()));
    expect(answers.map(({ status }) => status)).toEqual(Array(30).fill(200));
    await refused.opened;
    expect((await inbox.api('/status')).body.handlers).toMatchObject([{ dead: 0 }]);
    expect(await effectsOf(inbox)).toEqual([]);
    await server(`alter role ${username} connection limit 30`);
    const jobs = await inbox.settled(50_000);
    expect(jobs.map(({ state, attempts }) => `${state} ${attempts}`)).toEqual(Array(30).fill('done 1'));
  });

  test("doctor reads the role's limit and the database's", async () => {
    const project = await makeProject({}, { DATABASE_URL: await limitedRole(9) });
    expect((await project.run(['doctor'])).stdout).toMatch(/allows 9 connections \(the role's.*DATABASE_POOL_SIZE=4/);
    await project.sql(`alter database ${new URL(project.env.DATABASE_URL).pathname.slice(1)} connection limit 3`);
    expect(await project.run(['doctor'])).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/allows 3 connections \(the database's.*Raise the limit/),
    });
  });

  test.each(Object.keys(ROUTES))('a query that timed out behind a lock stops on the server, %s', async (route) => {
    const { databaseUrl } = await emptyStorage();
    const database = await openDatabase({ databaseUrl: await ROUTES[route](databaseUrl), databasePoolSize: 4 });
    onTestFinished(database.close);
    await query(databaseUrl, 'create table locked ()');
    await (await connect(databaseUrl)).query('begin; lock locked');

    for (let n = 0; n < 3; n++) {
      await expect(database.queue.query({ text: 'table locked', query_timeout: 300 })).rejects.toThrow('timeout');
    }
    const waiting = `select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`;
    await eventually(async () => (await query(databaseUrl, waiting)).length === 0);
  });
});
