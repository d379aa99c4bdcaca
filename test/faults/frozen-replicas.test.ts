import { describe, expect, onTestFinished, test } from 'vitest';
import { MIGRATIONS } from '../../src/generated/sql.ts';
import { inTransaction, limitSilence } from '../../src/store/db/database.ts';
import { migrate } from '../../src/store/db/migrate.ts';
import { openDatabase } from '../../src/store/db/open.ts';
import { compactJobs } from '../../src/store/jobs/vacuum.ts';
import { startStatementProxy } from '../model/proxy.js';
import { gate, recorder, startInbox } from '../support/inbox.js';
import { startProxy } from '../support/net.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually, sleep } from '../support/wait.js';

/** A way to the database on which nothing passes any more once a statement that matches has run. */
async function freezeAfter(statement, { databaseUrl }) {
  const frozen = gate();
  const watcher = await startStatementProxy(databaseUrl, ({ text }) => {
    if (!statement.test(text)) return;
    link.silent = true;
    frozen.open();
  });
  const link = await startProxy(watcher.url);
  const close = () => [link, watcher].map((proxy) => proxy.close());
  onTestFinished(close);
  return { storage: { databaseUrl: link.url }, frozen: frozen.opened, close };
}

async function open(storage) {
  const database = await openDatabase({ ...storage, databasePoolSize: 4 });
  onTestFinished(database.close);
  return database;
}

describe.runIf(ON_POSTGRES)('a replica that freezes', () => {
  test.each([
    [
      'compacts the table of jobs',
      /cluster webhook_inbox/,
      async (storage) => compactJobs((await open(storage)).queue),
    ],
    [
      'migrates',
      /add column later/,
      async (storage) =>
        migrate(await open(storage), undefined, {
          ...MIGRATIONS,
          '900_later.sql': 'alter table webhook_inbox.events add column later int',
        }),
    ],
    [
      'merges a renamed handler',
      /^select \S+merge_handler/,
      (storage) => startInbox({ storage, handlers: { second: recorder('*', { formerly: ['first'] }) } }),
    ],
  ])('while it %s holds no lock that intake needs', async (_, statement, act) => {
    const inbox = await startInbox({ role: 'receiver', handlers: { first: recorder(), second: recorder() } });
    await inbox.sql(`update webhook_inbox.migration_progress set stepped_at = '-infinity'`);
    const { storage, frozen, close } = await freezeAfter(statement, inbox.storage);
    const acting = act(storage).catch(() => {});
    await frozen;

    expect((await inbox.send()).status).toBe(200);
    close();
    await acting;
  });

  test('between a merge and its own subscription leaves no event without a job', async () => {
    const inbox = await startInbox({ role: 'receiver', handlers: { first: recorder(), second: recorder() } });
    await inbox.api('/handlers/first/forget', {});
    const { storage, frozen, close } = await freezeAfter(/^select \S+merge_handler/, inbox.storage);
    const starting = startInbox({ storage, handlers: { second: recorder('*', { formerly: ['first'] }) } }).catch(
      () => {},
    );
    await frozen;

    await inbox.send();
    expect(await inbox.sql('select handler from webhook_inbox.jobs')).toEqual([{ handler: 'first' }]);
    close();
    await starting;
  });

  test('inside `cancel` delays the handler by a lease and a few seconds', async () => {
    const serial = recorder('*', { serialKey: () => 'one' });
    const inbox = await startInbox({ handlers: { serial } });
    await inbox.api('/handlers/serial/pause', {});
    await inbox.send();
    const { storage, frozen, close } = await freezeAfter(
      /^select event_id as id, handler from \S+cancel_jobs/,
      inbox.storage,
    );
    const other = await startInbox({ storage, role: 'receiver', leaseSeconds: 1 });
    const cancelling = other.api('/cancel', { handler: 'serial' });
    await frozen;

    expect((await inbox.api('/handlers/serial/resume', {})).status).toBe(200);
    await eventually(() => serial.events.length === 1);
    close();
    await cancelling;
  });

  test('while it is sent a large answer loses its locks', { tags: 'slow' }, async () => {
    const inbox = await startInbox();
    const database = await open(inbox.storage);
    limitSilence(database, 1);
    const thaw = gate();
    let socket;
    database.admin.once('acquire', (client) => (socket = client.connection.stream));
    const frozen = inTransaction(database.admin, async (sql) => {
      await sql.query('select pg_advisory_xact_lock(1)');
      socket.pause();
      const answer = sql.query(`select repeat('x', 100000) from generate_series(1, 1000)`).catch(() => {});
      await thaw.opened;
      socket.resume();
      await answer;
    }).catch(() => {});
    const locks = () =>
      inbox.sql(
        `select from pg_locks where locktype = 'advisory' and objid = 1 and database = (select oid from pg_database where datname = current_database())`,
      );

    await eventually(async () => (await locks()).length === 1);
    await eventually(async () => (await locks()).length === 0);
    thaw.open();
    await frozen;
  });
});

test.runIf(ON_POSTGRES)("a handler's setup may wait for longer than a lease", { tags: 'slow' }, async () => {
  const setup = ({ db }) => sleep(3_500).then(() => db.query('create table made ()'));
  const inbox = await startInbox({ handlers: { slow: recorder('*', { setup }) }, leaseSeconds: 1 });

  expect(await inbox.sql('table made')).toEqual([]);
});
