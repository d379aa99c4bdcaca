import fc from 'fast-check';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { controlOf } from '../../src/worker/execute/statements.js';
import { effectsOf, startInbox, withEffects, writeEffect } from '../support/inbox.js';
import { emptyStorage, ON_POSTGRES } from '../support/storage.js';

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
        await writeEffect(ctx[door], 'before');
        await ctx[door].query(text).catch(ignore);
        await writeEffect(ctx[door], 'after').catch(ignore);
        throw new Error('The job fails.');
      },
    ]),
  );
  expect((await runEach(Object.fromEntries(steps))).effects).toEqual([]);
});

test.runIf(ON_POSTGRES)(
  'whatever ends a transaction on the server is known for transaction control',
  { tags: 'slow' },
  async () => {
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
      let beside;
      const undone = async (client) => {
        await writeEffect(client, 'undone');
        beside = writeEffect(db, 'beside');
        await client.query('select 1 / 0');
      };
      await Promise.allSettled([transaction(pool, undone), transaction(pool, (client) => writeEffect(client, 'kept'))]);
      await beside;
      await transaction(pool, (client) => writeEffect(client, 'read only'), 'begin read only').catch(ignore);
      await new Promise((done) => pool.query({ name: 'twice', text: "insert into effects values ('named')" }, done));
      await pool.query({ name: 'twice', text: 'select 1' });
    },
    async dropped({ pg: pool }) {
      const client = await pool.connect();
      await client.query('begin').then(() => writeEffect(client, 'dropped'));
      client.release();
      await pool.query('select');
    },
    open: ({ pg: pool }) => pool.query('begin').then(() => writeEffect(pool, 'open')),
    stuck: ({ pg: pool, db }) => transaction(pool, () => writeEffect(db, 'stuck')),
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
