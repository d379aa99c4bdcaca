import { expect, test } from 'vitest';
import { HAS_OPENSSL } from '../support/certificates.js';
import { postgresWithTls, startPgBouncer } from '../support/hosts.js';
import { query } from '../support/postgres.js';
import { findProgram } from '../support/programs.js';
import { keysWritten, makeProject, writingHandler } from '../support/project.js';
import { CAN_START_POSTGRES, ownPostgres } from '../support/storage.js';
import { eventually } from '../support/wait.js';

/** Two replicas migrate, dedupe, keep order, stop a runaway query, complete a group, replay and erase. */
async function exerciseEverything(DATABASE_URL) {
  const after = 'if (event.payload.runaway && attempt === 1) await db.query("select pg_sleep(600)")';
  const options = `on: ['*', 'inbox:group.complete'], timeoutMs: 1500, serialKey: () => 'one',`;
  const project = await makeProject({ 'handlers/write.ts': writingHandler({ after, options }) }, { DATABASE_URL });
  const replicas = await Promise.all([project.serve(), project.serve()]);
  const part = (n) => ({
    eventId: `part-${n}`,
    runaway: n === 0,
    extractionGroupId: 'g',
    extractionGroupIndex: n,
    extractionGroupTotal: 20,
  });
  await Promise.all(replicas.flatMap((replica) => Array.from({ length: 20 }, (_, n) => replica.send(part(n)))));
  const drained = () => eventually(async () => (await project.sql('select from webhook_inbox.jobs')).length === 0);

  await drained();
  expect(await keysWritten(project)).toHaveLength(21);
  expect(await project.sql(`select from pg_stat_activity where wait_event = 'PgSleep'`)).toEqual([]);
  expect((await replicas[0].api('/replay', { state: 'done', handler: 'write', containing: 'part-7' })).body.count).toBe(
    1,
  );
  await drained();
  expect((await replicas[1].api('/erase', { source: 'portal' })).body.count).toBe(20);
  expect(replicas.flatMap((replica) => replica.logs()).filter(({ level }) => level >= 50)).toEqual([]);
}

test.runIf(CAN_START_POSTGRES && findProgram('pgbouncer'))(
  'everything works behind PgBouncer in transaction mode',
  async () => {
    const postgres = await ownPostgres();
    await exerciseEverything(await startPgBouncer(postgres.url));
  },
);

test.runIf(CAN_START_POSTGRES && HAS_OPENSSL)(
  'everything works over TLS with a private CA, as a role that owns only its schema',
  async () => {
    const { ca, ...postgres } = await postgresWithTls();
    await query(
      postgres.url,
      'create role app login; create schema webhook_inbox authorization app; grant create on schema public to app',
    );
    const url = `${postgres.url.replace('postgres@127.0.0.1', 'app@localhost')}?sslmode=verify-full`;

    const distrusting = await makeProject({}, { DATABASE_URL: url });
    expect(await distrusting.run(['serve'])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/certificate.*sslrootcert/s),
    });
    await exerciseEverything(`${url}&sslrootcert=${ca.certFile}`);
  },
);
