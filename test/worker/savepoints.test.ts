import { expect, test } from 'vitest';
import { savepointOf, settingsChangedBy } from '../../src/worker/execute/statements.ts';
import { effectsOf, recorder, startInbox, withEffects } from '../support/inbox.js';

async function runJob(handle) {
  const paid = recorder('app:pay');
  const inbox = await startInbox({ handlers: { order: withEffects({ maxAttempts: 1, handle }), paid } });
  await inbox.send();
  const [{ state, message }] = await inbox.settled();
  return { state, message, effects: await effectsOf(inbox), payments: paid.events.length };
}

/** Runs the statements as an ORM does, on a connection of `ctx.pg`. */
async function transaction(pool, steps, end = 'commit') {
  const client = await pool.connect();
  await client.query('begin');
  for (const step of steps) await (typeof step === 'function' ? step() : client.query(step));
  await client.query(end);
  client.release();
}

test("a setting that an ORM's transaction changes ends with that transaction", async () => {
  const note = `insert into public.effects values (concat_ws(' ', $1::text, current_user = session_user,
    current_setting('search_path'), nullif(current_setting('app.tenant', true), ''), current_setting('app.job')))`;
  const { effects } = await runJob(async (_event, { db, pg }) => {
    await db.query('grant insert on effects to pg_monitor');
    await db.query(`select set_config('app.job', 'outer', true), set_config('search_path', 'public', true)`);
    await transaction(pg, [
      '/* tenant */ SET LOCAL search_path TO tenant_a',
      `set local "app"."job" = 'inner'`,
      { text: 'select set_config($1, $2, true)', values: ['app.tenant', 'a'] },
      `select set_config('app.tenant', 'b', true)`,
      'set local role pg_monitor',
      { text: note, values: ['1'] },
    ]);
    await db.query(note, ['2']);
  });

  expect(effects).toEqual(['1 f tenant_a b inner', '2 t public outer']);
});

test.each([
  ['a transaction', (pay) => [['select 1', pay], 'rollback']],
  ['a nested transaction', (pay) => [['savepoint "sp 1"', pay, 'ROLLBACK TO SAVEPOINT "sp 1"'], 'commit']],
])('an emit inside %s that rolls back fails the job with the reason', async (_, stepsOf) => {
  const result = await runJob((_event, { pg, emit }) => transaction(pg, ...stepsOf(() => emit('app:pay', {}))));

  expect(result).toMatchObject({ state: 'dead', payments: 0, message: expect.stringMatching(/app:pay.*rolled back/) });
});

test('an emit before a rollback, or inside a transaction that commits, commits with the job', async () => {
  const result = await runJob(async (_event, { pg, emit }) => {
    await transaction(pg, [() => emit('app:pay', {}, { key: 1 }), 'savepoint a', 'rollback to a']);
    await transaction(pg, [`insert into effects values ('undone')`], 'rollback');
  });

  expect(result).toEqual({ state: 'done', message: null, effects: [], payments: 1 });
});

test('an emit after a transaction commits, although a transaction beside it rolls back', async () => {
  const result = await runJob((_event, { pg, emit }) =>
    Promise.all([
      transaction(pg, ['select 1']).then(() => emit('app:pay', {})),
      transaction(pg, ['select 1'], 'rollback'),
    ]),
  );

  expect(result).toMatchObject({ state: 'done', payments: 1 });
});

test('a setting ends with its transaction although the commit is sent before its answer', async () => {
  const { effects } = await runJob(async (_event, { db, pg }) => {
    const client = await pg.connect();
    await Promise.all(['begin', `set local app.tenant = 'a'`, 'commit'].map((text) => client.query(text)));
    await db.query(`insert into effects values (current_setting('app.tenant'))`);
  });

  expect(effects).toEqual(['']);
});

test.each([
  [`select set_config('app.' || $1, $2, true)`, []],
  [`select set_config('a.b'::text, $1, true)`, ['a.b']],
  ['set local transaction_read_only = on', []],
  ['set local time zone 0', ['timezone']],
  [`SET SCHEMA 'a'`, ['search_path']],
  ['set local session authorization a', ['session_authorization']],
  ['set session a.b=1', ['a.b']],
  ['reset role', ['role']],
  ['set constraints all deferred', []],
  ['set transaction read only', []],
  ['update t set role = 1', []],
])('"%s" changes the settings %j', (text, settings) => {
  expect(settingsChangedBy({ text })).toEqual(settings);
});

test('a rollback names its savepoint in any of the forms that Postgres takes', () => {
  for (const text of ['rollback to Sp1', 'ROLLBACK WORK TO SAVEPOINT sp1;', '-- why\nrollback to savepoint "sp1"'])
    expect(savepointOf(text)).toEqual({ name: 'sp1', rollsBack: true });
});
