import { expect, test } from 'vitest';
import { startPgBouncer } from '../support/hosts.js';
import { effectsOf, startInbox, withEffects } from '../support/inbox.js';
import { findProgram } from '../support/programs.js';
import { migratedStorage, ON_POSTGRES } from '../support/storage.js';

test.each(['directly', ...(ON_POSTGRES && findProgram('pgbouncer') ? ['behind PgBouncer'] : [])])(
  'nothing that a job leaves on its connection reaches the next, %s',
  async (way) => {
    const storage = await migratedStorage();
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
