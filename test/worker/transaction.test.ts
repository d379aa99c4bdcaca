import { expect, onTestFinished, test } from 'vitest';
import { effectsOf, gate, recorder, startInbox, withEffects } from '../support/inbox.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually, sleep } from '../support/wait.js';

const write = (db, note = 'written') => db.query('insert into effects values ($1)', [note]);
const ignore = () => {};

async function runOnce(handle, options = {}) {
  const inbox = await startInbox({
    handlers: {
      writer: withEffects({ maxAttempts: 1, handle: (_event, context) => handle(context.db, context), ...options }),
    },
  });
  await inbox.send();
  const [job] = await inbox.settled();
  return { ...job, inbox, effects: await effectsOf(inbox) };
}

test('writes of failed attempts roll back, and those of the last commit once', async () => {
  const handle = async (db, { attempt }) => {
    await write(db, `attempt ${attempt}`);
    if (attempt < 3) throw new Error('again');
  };
  expect(await runOnce(handle, { maxAttempts: 3, retryDelayMs: () => 0 })).toMatchObject({
    state: 'done',
    effects: ['attempt 3'],
  });
});

test("results have pg's shapes on both databases, and queries may be sent together", async () => {
  let results;
  await runOnce(async (db) => {
    results = await Promise.all([
      db.query('select 1::bigint as big, $1::bytea as bytes, 1.50 as exact', [Buffer.from('a')]),
      write(db),
    ]);
  });
  expect(results).toMatchObject([{ rows: [{ big: '1', bytes: Buffer.from('a'), exact: '1.50' }] }, { rowCount: 1 }]);
});

test.each([
  ['a failed statement', (db) => db.query('select 1 / 0'), 'division by zero'],
  ['a value that cannot be sent', (db) => write(db, { amount: 1n }), 'BigInt'],
  ['its own commit', (db) => db.query('commit'), 'must not commit'],
  [
    'a commit among other statements',
    (db) => db.query("select 1; end; insert into effects values ('after')"),
    'must not commit',
  ],
  ['its own rollback', (db) => db.query('rollback'), 'must not commit, roll back'],
])(
  '%s fails the attempt and writes nothing, even if the handler catches it and goes on',
  async (_name, misstep, message) => {
    const result = await runOnce(async (db) => {
      await write(db, 'before');
      await misstep(db).catch(ignore);
      await write(db, 'after').catch(ignore);
    });
    expect(result).toMatchObject({ state: 'dead', message: expect.stringContaining(message), effects: [] });
  },
);

test('a savepoint lets a handler recover from a failed statement', async () => {
  const result = await runOnce(async (db) => {
    await write(db, 'before');
    await db.query('savepoint risky');
    await db.query('select 1 / 0').catch(() => db.query('rollback to savepoint risky'));
    await write(db, 'later');
  });
  expect(result).toMatchObject({ state: 'done', effects: ['before', 'later'] });
});

test('a query that was not awaited fails the attempt rather than being lost', async () => {
  expect(await runOnce((db) => void write(db))).toMatchObject({
    state: 'dead',
    message: expect.stringContaining('Await every'),
    effects: [],
  });
});

test('after its timeout, what a handler wrote is rolled back and what it writes is refused', async () => {
  const { open, opened } = gate();
  let late;
  const handle = async (db) => {
    await write(db, 'in time');
    await opened;
    late = await write(db, 'late').catch((error) => error);
  };
  const { state, inbox } = await runOnce(handle, { timeoutMs: 300 });
  open();

  expect((await eventually(() => late)).message).toContain('has ended');
  expect([state, await effectsOf(inbox)]).toEqual(['dead', []]);
});

test('a failing setup stops the start and names its handler', async () => {
  const handlers = { broken: recorder('*', { setup: ({ db }) => db.query('create tabel x') }) };
  await expect(startInbox({ handlers })).rejects.toThrow(/"broken".*syntax error/);
});

test.runIf(ON_POSTGRES)('a query still running at the timeout is stopped on the server', async () => {
  const { state, inbox } = await runOnce((db) => db.query('select pg_sleep(600)'), { timeoutMs: 300 });

  expect(state).toBe('dead');
  await eventually(
    async () =>
      (await inbox.sql(`select from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'`))
        .length === 0,
  );
});

test.runIf(ON_POSTGRES).each([4, 20])(
  'handlers that sit on every connection they can get harm nobody in a pool of %i',
  async (databasePoolSize) => {
    const hog = { on: '*', concurrency: 50, handle: (_event, { db }) => db.query('select').then(() => gate().opened) };
    const hogs = databasePoolSize === 4 ? { hog } : { hog, second: hog };
    const modest = withEffects({ on: 'portal:generation', handle: (_event, { db }) => write(db) });
    const inbox = await startInbox({ databasePoolSize, leaseSeconds: 2, handlers: { ...hogs, modest } });
    await Promise.all(Array.from({ length: 50 }, () => inbox.send()));
    await sleep(3_000);

    expect((await inbox.send({ downloadUrl: 'https://example.com' })).status).toBe(200);
    await eventually(async () => (await effectsOf(inbox)).length === 1);
    expect(await inbox.sql('select from webhook_inbox.attempts')).toEqual([]);
    const connections = await inbox.sql(
      `select from pg_stat_activity where datname = current_database() and backend_type = 'client backend'`,
    );
    expect(connections.length).toBeLessThanOrEqual(databasePoolSize);
  },
);

test("what a handler sets does not reach the next job's connection", async () => {
  const paths = [];
  const handle = async (_event, { db }) => {
    paths.push((await db.query('show search_path')).rows[0].search_path);
    await db.query('set search_path = elsewhere');
  };
  const setup = ({ db }) => db.query('set search_path = elsewhere');
  const inbox = await startInbox({ handlers: { setter: { on: '*', concurrency: 1, setup, handle } } });
  await Promise.all([inbox.send(), inbox.send()]);

  await inbox.settled();
  expect(paths).toEqual(Array(2).fill(expect.stringContaining('public')));
});

test('a query sent after the job has ended, and not awaited, is refused without ending the process', async () => {
  const stray = [];
  const note = (error) => stray.push(error);
  process.on('unhandledRejection', note);
  onTestFinished(() => process.off('unhandledRejection', note));
  let context;
  const { state, inbox } = await runOnce((_db, given) => {
    context = { ...given };
  });
  void write(context.db);
  void write(context.pg);
  await sleep(100);

  expect([state, stray, await effectsOf(inbox)]).toEqual(['done', [], []]);
});
