import { describe, expect, onTestFinished, test } from 'vitest';
import { FUNCTION_SET, fn, MIGRATIONS } from '../../src/generated/sql.ts';
import { renewFunctions } from '../../src/store/db/functions.ts';
import { migrate } from '../../src/store/db/migrate.ts';
import { openDatabase } from '../../src/store/db/open.ts';
import { ROUTES } from '../support/hosts.js';
import { startInbox } from '../support/inbox.js';
import { connect, emptyStorage, ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

async function open(storage) {
  const database = await openDatabase({ ...storage, databasePoolSize: 4 });
  onTestFinished(() => database.close());
  const news = [];
  return {
    database,
    news,
    sql: async (text) => (await database.admin.query(text)).rows,
    /** As a later build would, which has this one more migration. */
    upgrade: (text) => migrate(database, (line) => news.push(line), { ...MIGRATIONS, '900_later.sql': text }),
  };
}

async function session({ databaseUrl }, text) {
  const client = await connect(databaseUrl);
  await client.query(text);
  return client;
}

const BIG_TABLE = 'create table webhook_inbox.big as select generate_series(1, 50000) as n;\n-- step\n';
const INDEX = '-- Why.\ncreate unique index concurrently big_by_n on webhook_inbox.big (n);';
const VALID = `select indisvalid from pg_index where indrelid = 'webhook_inbox.big'::regclass`;

test('a migration that failed goes on from its last step, can use an enum value that it added, and allows a rollback', async () => {
  const { database, sql, upgrade } = await open(await emptyStorage());
  const first = `${BIG_TABLE}${INDEX}\n-- step\nalter type webhook_inbox.eraser add value 'moths';\n-- step\n`;
  await expect(upgrade(`${first}select 1 / 0`)).rejects.toThrow('division by zero');
  await sql(`update webhook_inbox.migration_progress set stepped_at = '-infinity'`);

  expect(await upgrade(`${first}select 'moths'::webhook_inbox.eraser`)).toEqual(['900_later.sql']);
  expect(await sql(VALID)).toEqual([{ indisvalid: true }]);
  expect(await migrate(database)).toEqual([]);

  await sql(`update webhook_inbox.migration_progress set stepped_at = '-infinity'`);
  await migrate(database, undefined, { ...MIGRATIONS, '901_breaking.sql': '-- breaking\nselect' });
  await expect(migrate(database)).rejects.toThrow(/version 901.*Upgrade webhook-inbox/s);
});

test('a new database has none of the functions that only 0.1.0 called', async () => {
  const { database, sql } = await open(await emptyStorage());
  await migrate(database);
  const unhashed = await sql(`select proname from pg_proc
    where pronamespace = 'webhook_inbox'::regnamespace and proname not like '%${FUNCTION_SET}' order by 1`);

  expect(unhashed.map(({ proname }) => proname)).toEqual([
    ...['call_from_app', 'drop_log', 'drop_refs', 'first_due_at', 'group_key', 'hash_key', 'id_at'],
    ...['new_id', 'note_last_message', 'queue_for_indexing', 'require_encryption_key', 'serial_lock', 'time_of'],
  ]);
});

describe.runIf(ON_POSTGRES)('beside other sessions', () => {
  test('deliveries are accepted while a new column waits behind a dump', async () => {
    const inbox = await startInbox();
    const { news, upgrade } = await open(inbox.storage);
    await inbox.sql(`update webhook_inbox.migration_progress set stepped_at = '-infinity'`);
    const dump = await session(inbox.storage, 'begin; lock webhook_inbox.events in access share mode');
    const upgraded = upgrade('alter table webhook_inbox.events add column later int');

    while (news.length === 0) expect((await inbox.send()).status).toBe(200);
    expect(news[0]).toContain('pg_dump');
    await dump.query('commit');
    expect(await upgraded).toEqual(['900_later.sql']);
  });

  test.each(Object.keys(ROUTES))(
    'replicas build an index once, while its table takes writes, after a build that was cut off, %s',
    async (route) => {
      const storage = await emptyStorage();
      const via = { databaseUrl: await ROUTES[route](storage.databaseUrl) };
      const replicas = [await open(via), await open(via), await open(via)];
      const { sql } = replicas[0];
      await migrate(replicas[0].database);
      await sql(`${BIG_TABLE} update webhook_inbox.migration_progress set stepped_at = '-infinity'`);
      const older = await session(storage, 'begin isolation level repeatable read; select 1');
      const builders = `from pg_stat_activity where datname = current_database() and wait_event = 'virtualxid'`;
      const cutOff = replicas[0].upgrade(INDEX).catch((error) => error.message);
      await eventually(async () => (await sql(`select pg_cancel_backend(pid) ${builders}`)).length === 1);
      expect(await cutOff).toContain('goes on from there');
      expect(await sql(VALID)).toEqual([{ indisvalid: false }]);
      await sql(`update webhook_inbox.migration_progress set stepped_at = '-infinity'`);

      const upgraded = Promise.all(replicas.map((replica) => replica.upgrade(INDEX)));
      await eventually(async () => (await sql(`select ${builders}`)).length === 1);
      await sql('insert into webhook_inbox.big values (0)');
      await older.query('commit');
      expect((await upgraded).flat()).toEqual(['900_later.sql']);
      expect(await sql(VALID)).toEqual([{ indisvalid: true }]);
    },
  );
});

test('a heartbeat installs missing functions, and drops only the sets that nobody has used for an hour', async () => {
  const { database, sql } = await open(await emptyStorage());
  await migrate(database);
  const names = async () =>
    (await sql(`select proname from pg_proc where pronamespace = 'webhook_inbox'::regnamespace order by 1`)).map(
      ({ proname }) => proname,
    );
  await sql('create function webhook_inbox.f_recent() returns int return 1');
  const before = await names();
  await sql(`create function webhook_inbox.f_unused() returns int return 1;
    create function webhook_inbox.g_unused() returns int return webhook_inbox.f_unused();
    insert into webhook_inbox.function_sets values ('recent', now() - interval '50 min'), ('unused', now() - interval '2 h');
    update webhook_inbox.function_sets set used_at = '2020-01-01' where hash = '${FUNCTION_SET}';
    drop function ${fn.accept}`);

  await renewFunctions(database.queue);
  expect(await names()).toEqual(before);
  expect(before).toContain('f_recent');
});
