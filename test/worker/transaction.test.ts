import { expect, onTestFinished, test } from 'vitest';
import { effectsOf, gate, recorder, startInbox, withEffects, writeEffect } from '../support/inbox.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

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
    await writeEffect(db, `attempt ${attempt}`);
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
      writeEffect(db),
    ]);
  });
  expect(results).toMatchObject([{ rows: [{ big: '1', bytes: Buffer.from('a'), exact: '1.50' }] }, { rowCount: 1 }]);
});

test.each([
  ['a failed statement', (db) => db.query('select 1 / 0'), 'division by zero'],
  ['a value that cannot be sent', (db) => writeEffect(db, { amount: 1n }), 'BigInt'],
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
      await writeEffect(db, 'before');
      await misstep(db).catch(ignore);
      await writeEffect(db, 'after').catch(ignore);
    });
    expect(result).toMatchObject({ state: 'dead', message: expect.stringContaining(message), effects: [] });
  },
);

test('a savepoint lets a handler recover from a failed statement', async () => {
  const result = await runOnce(async (db) => {
    await writeEffect(db, 'before');
    await db.query('savepoint risky');
    await db.query('select 1 / 0').catch(() => db.query('rollback to savepoint risky'));
    await writeEffect(db, 'later');
  });
  expect(result).toMatchObject({ state: 'done', effects: ['before', 'later'] });
});

test('a query that was not awaited fails the attempt rather than being lost', async () => {
  expect(await runOnce((db) => void writeEffect(db))).toMatchObject({
    state: 'dead',
    message: expect.stringContaining('Await every'),
    effects: [],
  });
});

test('after its timeout, what a handler wrote is rolled back and what it writes is refused', async () => {
  const { open, opened } = gate();
  let late;
  const handle = async (db) => {
    await writeEffect(db, 'in time');
    await opened;
    late = await writeEffect(db, 'late').catch((error) => error);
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
  await eventually(async () => (await inbox.waitingFor('PgSleep')) === 0);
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
  void writeEffect(context.db);
  void writeEffect(context.pg);
  await expect(writeEffect(context.db)).rejects.toThrow('has ended');

  expect([state, stray, await effectsOf(inbox)]).toEqual(['done', [], []]);
});
