import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { createInbox } from 'webhook-inbox';
import { FUNCTION_SET, fn } from '../../src/generated/sql.ts';
import { recorder, startInbox } from '../support/inbox.js';
import { connect, ON_POSTGRES } from '../support/storage.js';

const appOn = (databaseUrl = 'postgres://127.0.0.1/unused') => createInbox({ databaseUrl, role: 'worker' });

test('emit refuses a db whose writes would not roll back with the caller', async () => {
  const pool = new pg.Pool({ stream: () => expect.unreachable('The pool must not connect.') });
  onTestFinished(() => pool.end());
  const emit = (db) => appOn().emit('app:pay', {}, { key: 1, db });

  await expect(emit(pool)).rejects.toThrow('is a pool');
  await expect(emit({ query: {} })).rejects.toThrow('must be a pg client');
  await expect(emit(null)).rejects.toThrow('must be a pg client');
  await expect(emit({ query: async () => [] })).rejects.toThrow('must resolve to { rows }');
});

test("emit takes ctx.pg, which is the job's transaction", async () => {
  const paid = recorder('app:pay');
  const first = { on: '*', handle: (_event, context) => appOn().emit('app:pay', {}, { key: 1, db: context.pg }) };
  const inbox = await startInbox({ handlers: { first, paid } });
  await inbox.send();
  await inbox.settled();

  expect(paid.events).toHaveLength(1);
});

test.runIf(ON_POSTGRES)(
  "an app that never started the inbox can emit after its own build's functions are dropped",
  async () => {
    const { storage, stop } = await startInbox({ handlers: { paid: recorder('app:pay') } });
    await stop();
    const db = await connect(storage.databaseUrl);
    await db.query(`alter function ${fn.accept} rename to accept_later;
    update webhook_inbox.function_sets set hash = 'later' where hash = '${FUNCTION_SET}'`);

    expect(await appOn(storage.databaseUrl).emit('app:pay', {}, { key: 1, db })).toMatchObject({ status: 'accepted' });
    expect((await db.query('select handler from webhook_inbox.jobs')).rows).toEqual([{ handler: 'paid' }]);
  },
);

test.runIf(ON_POSTGRES)("schedule and unschedule commit and roll back with the app's transaction", async () => {
  const inbox = await startInbox({ handlers: { chase: recorder('app:chase') } });
  const [app, db] = [appOn(inbox.storage.databaseUrl), await connect(inbox.storage.databaseUrl)];
  const schedule = (at) => app.schedule('app:chase', {}, { key: 7, at, db });
  const dueTimes = async () => (await inbox.api.items('/jobs')).map(({ dueAt }) => dueAt);
  const [first, second] = [1, 2].map((days) => new Date(Date.now() + days * 86_400_000));

  expect(await schedule(first)).toMatchObject({ replaced: false });
  await db.query('begin');
  expect(await schedule(second)).toMatchObject({ replaced: true });
  expect(await app.unschedule('app:chase', '7', { db })).toEqual({ removed: true });
  expect(await app.unschedule('app:chase', 7, { db })).toEqual({ removed: false });
  await db.query('rollback');
  expect(await dueTimes()).toEqual([first.toISOString()]);
  await schedule(second.toISOString());
  expect(await dueTimes()).toEqual([second.toISOString()]);
  await expect(app.unschedule('app:chase', 7)).rejects.toThrow('Call unschedule() after start(), or give it a db.');
});
