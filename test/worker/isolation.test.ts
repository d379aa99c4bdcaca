import fc from 'fast-check';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { controlOf } from '../../src/worker/execute/statements.js';
import { startPgBouncer } from '../support/hosts.js';
import { effectsOf, gate, startInbox, withEffects } from '../support/inbox.js';
import { startProxy } from '../support/net.js';
import { findProgram } from '../support/programs.js';
import { emptyStorage, ON_POSTGRES } from '../support/storage.js';
import { eventually, sleep } from '../support/wait.js';

const write = (db, note) => db.query('insert into effects values ($1)', [note]);
const ignore = () => {};

/** Runs each of these as a handler of one event. Resolves to their jobs by name, and what they wrote. */
async function runEach(steps) {
  const handlers = Object.entries(steps).map(([name, run]) =>
    withEffects({ name, maxAttempts: 1, handle: (_event, ctx) => run(ctx) }),
  );
  const inbox = await startInbox({ handlers });
  await inbox.send();
  const jobs = Object.fromEntries((await inbox.settled()).map((job) => [job.handler, job]));
  return { jobs, effects: await effectsOf(inbox) };
}

test('no statement lets a write commit without its job', async () => {
  const escapes = [
    'rollback and chain',
    'commit and chain',
    "abort; insert into effects values ('in one string')",
    "select 1; rollback; insert into effects values ('in one string')",
    ';commit',
    'END',
    '/* a /* b */ c */ commit',
    '-- a\rcommit',
    "prepare transaction 'mine'",
    'do $$ begin commit; end $$',
    'do $$ begin rollback; insert into effects values (1); end $$',
  ];
  const steps = ['db', 'pg'].flatMap((door) =>
    escapes.map((text, n) => [
      `${door}${n}`,
      async (ctx) => {
        await write(ctx[door], 'before');
        await ctx[door].query(text).catch(ignore);
        await write(ctx[door], 'after').catch(ignore);
        throw new Error('The job fails.');
      },
    ]),
  );
  expect((await runEach(Object.fromEntries(steps))).effects).toEqual([]);
});

test.runIf(ON_POSTGRES)('whatever ends a transaction on the server is known for transaction control', async () => {
  const client = new pg.Client((await emptyStorage()).databaseUrl);
  await client.connect();
  onTestFinished(() => client.end());
  const gap = fc
    .array(
      fc.constantFrom(
        ' ',
        ' ',
        ';',
        '\n',
        '\r',
        '\t',
        '\f',
        '\v',
        '\u00a0',
        '--\n',
        '-- x\r',
        '--',
        '/**/',
        '/* /* */ */',
        '/*/ */',
        '/*',
        '*/',
        '/',
        '*',
        '-',
      ),
      { maxLength: 3 },
    )
    .map((parts) => parts.join(''));
  const first = fc.constantFrom(
    'commit',
    'COMMIT',
    'End',
    'abort',
    'rollback',
    'rollback',
    'select 1',
    'release s',
    '"commit"',
  );
  const next = fc.constantFrom(
    'work',
    'transaction',
    'to s',
    'to savepoint s',
    'and chain',
    'and no chain',
    'commit',
    '',
  );
  const statement = fc
    .tuple(gap, first, gap, next, gap, next, gap)
    .map(([a, b, c, d, e, f, g]) => `${a}${b}${c} ${d}${e} ${f}${g}`);
  const transactionId = async () =>
    (await client.query('select pg_current_xact_id() as id').catch(() => ({ rows: [] }))).rows[0]?.id;

  const seen = { ended: 0, recovered: 0 };
  await fc.assert(
    fc.asyncProperty(statement, async (text) => {
      await client.query('rollback; begin; savepoint s');
      const before = await transactionId();
      const result = await client.query({ text, queryMode: 'extended' }).catch(ignore);
      if (!result) return;
      const ended = (await transactionId()) !== before;
      const recovered = !ended && result.command === 'ROLLBACK';
      seen.ended += ended;
      seen.recovered += recovered;
      if (ended) expect(['commit', 'rollback', 'unsupported']).toContain(controlOf(text));
      else expect(controlOf(text)).toBe(recovered ? 'recover' : undefined);
    }),
    { seed: 20270104, numRuns: 3_000 },
  );
  expect(seen.ended).toBeGreaterThan(20);
  expect(seen.recovered).toBeGreaterThan(3);
});

test.each(['directly', ...(ON_POSTGRES && findProgram('pgbouncer') ? ['behind PgBouncer'] : [])])(
  'nothing that a job leaves on its connection reaches the next, %s',
  async (way) => {
    const storage = await emptyStorage();
    if (way !== 'directly') storage.databaseUrl = await startPgBouncer(storage.databaseUrl);
    const found = [];
    const handle = async ({ payload: { n } }, { db }) => {
      const { rows } =
        await db.query(`select to_regclass('staged') as staged, current_setting('app.tenant', true) as setting,
        (select count(*)::int from pg_locks where locktype = 'advisory' and objid = 42 and database = (select oid from pg_database where datname = current_database())) as locks,
        (select count(*)::int from pg_prepared_statements) as prepared, (select count(*)::int from pg_cursors where name = 'mine') as cursors,
        (select count(*)::int from pg_listening_channels()) as channels`);
      found.push({ ...rows[0], setting: rows[0].setting || null });
      for (const text of [
        'create temp table if not exists staged (note text)',
        `insert into staged values ('${n}')`,
        'insert into effects select * from staged',
        'select pg_advisory_lock(42)',
        'prepare mine as select 1',
        'declare mine cursor with hold for select 1',
        'listen mine',
        "set app.tenant = 'mine'",
      ])
        await db.query(text);
      if (n % 3 === 2) await db.query('select 1 / 0');
    };
    const inbox = await startInbox({ storage, handlers: { stager: withEffects({ maxAttempts: 1, handle }) } });
    for (let n = 0; n < 9; n++) await inbox.send({ n }).then(() => inbox.settled());

    expect(found).toEqual(
      Array(9).fill({ staged: null, setting: null, locks: 0, prepared: 0, cursors: 0, channels: 0 }),
    );
    expect(await effectsOf(inbox)).toEqual(['0', '1', '3', '4', '6', '7']);
  },
);

test('on ctx.pg, transactions are savepoints that take turns, and what cannot work fails by name', async () => {
  async function transaction(pool, work, begin = 'BEGIN;') {
    const client = await pool.connect();
    try {
      await client.query(begin);
      await work(client);
      await client.query('commit');
    } catch (error) {
      await client.query('rollback');
      throw error;
    } finally {
      client.release();
    }
  }
  const { jobs, effects } = await runEach({
    async turns({ pg: pool, db }) {
      const undone = async (client) => {
        await write(client, 'undone');
        await sleep(30);
        await client.query('select 1 / 0');
      };
      const beside = sleep(10).then(() => write(db, 'beside'));
      await Promise.allSettled([
        transaction(pool, undone),
        transaction(pool, (client) => write(client, 'kept')),
        beside,
      ]);
      await transaction(pool, (client) => write(client, 'read only'), 'begin read only').catch(ignore);
      await new Promise((done) => pool.query({ name: 'twice', text: "insert into effects values ('named')" }, done));
      await pool.query({ name: 'twice', text: 'select 1' });
    },
    async dropped({ pg: pool }) {
      const client = await pool.connect();
      await client.query('begin').then(() => write(client, 'dropped'));
      client.release();
      await pool.query('select');
    },
    open: ({ pg: pool }) => pool.query('begin').then(() => write(pool, 'open')),
    stuck: ({ pg: pool, db }) => transaction(pool, () => write(db, 'stuck')),
    strict: ({ pg: pool }) => transaction(pool, ignore, 'start transaction isolation level serializable'),
  });

  expect(effects).toEqual(['beside', 'kept', 'named']);
  expect(jobs).toMatchObject({
    turns: { state: 'done' },
    dropped: { state: 'done' },
    open: { message: expect.stringContaining('was unfinished') },
    stuck: { message: expect.stringContaining('waited for another transaction of the same job') },
    strict: { message: expect.stringContaining('isolation level') },
  });
});

test('onError hears of throws, timeouts and failed commits, and a throw in it changes nothing', async () => {
  const heard = {};
  const thrown = new RangeError('mine');
  const onError =
    (name) =>
    async (error, { event, attempt, outcome }) => {
      heard[name] = [...(heard[name] ?? []), { error, key: event.dedupeKey, attempt, outcome }];
      throw new Error('Sentry is down.');
    };
  const handlers = Object.entries({
    throws: { maxAttempts: 2, retryDelayMs: () => 0, handle: () => Promise.reject(thrown) },
    hangs: { timeoutMs: 50, handle: () => gate().opened },
    commit: {
      setup: ({ db }) => db.query('create table once (n int unique initially deferred); insert into once values (1)'),
      handle: (_event, { db }) => db.query('insert into once values (1)'),
    },
  }).map(([name, handler]) => ({ name, on: '*', maxAttempts: 1, onError: onError(name), ...handler }));
  const inbox = await startInbox({ handlers });
  await inbox.send({ eventId: 'one' });

  expect(await inbox.settled()).toMatchObject(Array(3).fill({ state: 'dead' }));
  expect(heard).toMatchObject({
    throws: [
      { key: 'one', attempt: 1, outcome: 'failed' },
      { attempt: 2, outcome: 'dead' },
    ],
    hangs: [{ error: { name: 'TimeoutError' } }],
    commit: [{ error: { code: '23505' } }],
  });
  expect(heard.throws[0].error).toBe(thrown);
});

test.runIf(ON_POSTGRES)('a query whose connection goes silent ends its attempt, and a slow one does not', async () => {
  const { databaseUrl } = await emptyStorage();
  const proxy = await startProxy(databaseUrl);
  onTestFinished(proxy.close);
  const { open, opened } = gate();
  const quiet = async (_event, { db, attempt }) => {
    await write(db, `attempt ${attempt}`);
    await opened;
    proxy.silent = attempt === 1;
    const answered = db.query('select');
    await sleep(30);
    proxy.silent = false;
    await answered;
  };
  const handlers = {
    quiet: withEffects({ retryDelayMs: () => 0, handle: quiet }),
    slow: { on: '*', handle: (_event, { db }) => db.query('select pg_sleep(14)') },
  };
  const inbox = await startInbox({ storage: { databaseUrl: proxy.url }, handlers });
  await inbox.send();
  await sleep(300);
  open();

  await eventually(() => inbox.logs.some(({ msg }) => msg === 'attempt failed'), 40_000);
  expect(await inbox.settled(40_000)).toMatchObject([
    { handler: 'quiet', attempts: 2 },
    { handler: 'slow', attempts: 1 },
  ]);
  expect(await effectsOf(inbox)).toEqual(['attempt 2']);
});
