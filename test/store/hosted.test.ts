import { spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openDatabase, openScratchDatabase } from '../../src/store/db/open.ts';
import { HAS_OPENSSL, makeAuthority } from '../support/certificates.js';
import { postgresWithTls, ROUTES, startPgBouncer } from '../support/hosts.js';
import { effectsOf, startInbox, withEffects } from '../support/inbox.js';
import { postgresProgram, query } from '../support/postgres.js';
import { findProgram } from '../support/programs.js';
import { makeProject } from '../support/project.js';
import { CAN_START_POSTGRES, connect, emptyStorage, ON_POSTGRES } from '../support/storage.js';
import { eventually, sleep } from '../support/wait.js';

/** The URL of an empty database for a role that may have so many connections. */
async function limitedRole(limit) {
  const role = `role_${randomUUID().slice(0, 8)}`;
  await query(process.env.TEST_DATABASE_URL, `create role ${role} login password 'x' connection limit ${limit}`);
  onTestFinished(() => query(process.env.TEST_DATABASE_URL, `drop role ${role}`));
  const url = new URL((await emptyStorage()).databaseUrl);
  await query(
    url.href,
    `alter database ${url.pathname.slice(1)} owner to ${role}; grant all on schema public to ${role}`,
  );
  return Object.assign(url, { username: role, password: 'x' }).href;
}

describe.runIf(ON_POSTGRES)('few connections', () => {
  const slowWriter = withEffects({
    maxAttempts: 1,
    concurrency: 20,
    async handle({ dedupeKey }, { db }) {
      await db.query('insert into effects select $1::text from pg_sleep(0.2)', [dedupeKey]);
    },
  });

  test('two replicas on a role of 12, two of them taken, accept every delivery and spend no attempt', async () => {
    const storage = { databaseUrl: await limitedRole(12) };
    await Promise.all([connect(storage.databaseUrl), connect(storage.databaseUrl)]);
    const start = () => startInbox({ storage, handlers: { slowWriter } });
    const replicas = [await start(), await start()];

    const statuses = [];
    for (let round = 0; round < 4; round++) {
      const answers = await Promise.all(Array.from({ length: 10 }, (_, n) => replicas[n % 2].send()));
      statuses.push(...answers.map(({ status }) => status));
    }
    expect(statuses).toEqual(Array(40).fill(200));
    const jobs = await replicas[0].settled(50_000);
    expect(jobs.map(({ state, attempts }) => `${state} ${attempts}`)).toEqual(Array(40).fill('done 1'));
    expect(await effectsOf(replicas[1])).toHaveLength(40);
  });

  test('when an app takes every free connection, deliveries are accepted, and jobs wait for one', async () => {
    const databaseUrl = await limitedRole(30);
    const inbox = await startInbox({ storage: { databaseUrl }, handlers: { slowWriter } });
    const { username, pathname } = new URL(databaseUrl);
    const server = (text) => query(process.env.TEST_DATABASE_URL, text);
    await server(`alter role ${username} connection limit 0`);
    // The handlers' connection is the one whose last statement was the commit of their setup.
    await server(
      `select pg_terminate_backend(pid) from pg_stat_activity where datname = '${pathname.slice(1)}' and query ~* '^(commit|reset|discard)'`,
    );

    const answers = await Promise.all(Array.from({ length: 30 }, () => inbox.send()));
    expect(answers.map(({ status }) => status)).toEqual(Array(30).fill(200));
    // Longer than a pool goes on trying for a connection.
    await sleep(7_000);
    expect((await inbox.api('/status')).body.handlers).toMatchObject([{ dead: 0 }]);
    expect(await effectsOf(inbox)).toEqual([]);
    await server(`alter role ${username} connection limit 30`);
    const jobs = await inbox.settled(50_000);
    expect(jobs.map(({ state, attempts }) => `${state} ${attempts}`)).toEqual(Array(30).fill('done 1'));
  });

  test("doctor reads the role's limit and the database's", async () => {
    const project = await makeProject({}, { DATABASE_URL: await limitedRole(9) });
    expect((await project.run(['doctor'])).stdout).toMatch(/allows 9 connections \(the role's.*DATABASE_POOL_SIZE=4/);
    await project.sql(`alter database ${new URL(project.env.DATABASE_URL).pathname.slice(1)} connection limit 3`);
    expect(await project.run(['doctor'])).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/allows 3 connections \(the database's.*Raise the limit/),
    });
  });

  test.each(Object.keys(ROUTES))('a query that timed out behind a lock stops on the server, %s', async (route) => {
    const { databaseUrl } = await emptyStorage();
    const database = await openDatabase({ databaseUrl: await ROUTES[route](databaseUrl), databasePoolSize: 4 });
    onTestFinished(database.close);
    await query(databaseUrl, 'create table locked ()');
    await (await connect(databaseUrl)).query('begin; lock locked');

    for (let n = 0; n < 3; n++) {
      await expect(database.queue.query({ text: 'table locked', query_timeout: 300 })).rejects.toThrow('timeout');
    }
    const waiting = `select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`;
    await eventually(async () => (await query(databaseUrl, waiting)).length === 0);
  });
});

describe.runIf(ON_POSTGRES)('DATABASE_URL', () => {
  test("Prisma's ?schema= is where handlers find and make their tables, job after job", async () => {
    const { databaseUrl } = await emptyStorage();
    await query(databaseUrl, 'create schema "My App"');
    const write = withEffects({ concurrency: 1, handle: (_, { db }) => db.query(`insert into effects values ('x')`) });
    const storage = { databaseUrl: `${databaseUrl}?schema=My%20App&connection_limit=5` };
    const inbox = await startInbox({ storage, handlers: { write } });
    for (let n = 0; n < 2; n++) await inbox.send().then(() => inbox.settled());

    expect(await query(databaseUrl, 'table "My App".effects')).toHaveLength(2);
  });

  test.runIf(findProgram('pgbouncer'))(
    'behind PgBouncer, ?schema= needs the search path on the role, and says so',
    async () => {
      const pooled = await startPgBouncer((await emptyStorage()).databaseUrl);
      const open = (schema) => openDatabase({ databaseUrl: `${pooled}?schema=${schema}`, databasePoolSize: 4 });
      await (await open('public')).close();
      await expect(open('app')).rejects.toThrow('set search_path = "app",public');
    },
  );

  test('a scratch database shares nothing with the one in the URL, and goes when it is closed', async () => {
    const { databaseUrl } = await emptyStorage();
    await query(databaseUrl, 'create table live ()');
    const scratch = await openScratchDatabase(databaseUrl, 4);
    const [{ name, live }] = (
      await scratch.admin.query(`select current_database() as name, to_regclass('live') as live`)
    ).rows;
    await scratch.close();

    expect(live).toBe(null);
    expect(await query(databaseUrl, 'select from pg_database where datname = $1', [name])).toEqual([]);
  });

  test.runIf(CAN_START_POSTGRES && HAS_OPENSSL)(
    'means what it means to psql, and warns when it is not verified',
    async () => {
      const postgres = await postgresWithTls({ listen_addresses: '127.0.0.1,127.0.0.2' });
      const { port } = new URL(postgres.url);
      await query(postgres.url, `create role app login password 'a+b?c#d/'; create role plain login`);
      writeFileSync(
        `${postgres.folder}/pg_hba.conf`,
        'local all all trust\nhostnossl all plain all trust\nhostssl all app all scram-sha-256\nhost all postgres all trust',
      );
      await query(postgres.url, 'select pg_reload_conf()');
      const [ours, other] = [postgres.ca.certFile, makeAuthority().ca.certFile];
      const at = (host, user = 'app:a+b?c#d%2F') => `postgres://${user}@${host}:${port}/postgres`;
      const [named, unnamed] = [at('localhost'), at('127.0.0.2')];
      const ASK = `select case when ssl then 'tls' else 'plain' end as how from pg_stat_ssl where pid = pg_backend_pid()`;
      const expected = {
        [named]: 'tls',
        [at('localhost', 'plain')]: 'plain',
        [`${at('localhost', 'plain')}?sslmode=prefer`]: 'plain, warned',
        [`${at('localhost', 'plain')}?sslmode=require`]: 'refused',
        [`${at('localhost', 'app:wrong')}`]: 'refused',
        [`${named}?sslmode=disable`]: 'refused',
        [`${named}?sslmode=require`]: 'tls, warned',
        [`${named}?ssl=true`]: 'tls, warned',
        [`${named}?sslmode=require&channel_binding=require`]: 'tls, warned',
        [`${at('localhost', 'postgres')}?sslmode=require&channel_binding=require`]: 'refused',
        [`${named}?sslmode=require&sslrootcert=${ours}`]: 'tls',
        [`${named}?sslmode=require&sslrootcert=${other}`]: 'refused',
        [`${named}?sslmode=verify-ca`]: 'refused',
        [`${named}?sslmode=verify-full&sslrootcert=${ours}`]: 'tls',
        [`${named}?sslmode=verify-full&sslrootcert=system`]: 'refused',
        [`${unnamed}?sslmode=verify-ca&sslrootcert=${ours}`]: 'tls, warned',
        [`${unnamed}?sslmode=verify-full&sslrootcert=${ours}`]: 'refused',
        [`${named}?hostaddr=127.0.0.2&sslmode=verify-full&sslrootcert=${ours}`]: 'tls',
        [`${named}?sslmod=verify-full`]: 'refused',
        [`${named}?sslmode=verify_full`]: 'refused',
        [`postgresql://?host=localhost&port=${port}&user=app&password=a+b%3Fc%23d/&dbname=postgres`]: 'tls',
        [`postgres://app@/postgres?host=${postgres.folder}&port=${port}&sslmode=require`]: 'plain',
      };

      for (const [databaseUrl, outcome] of Object.entries(expected)) {
        const warnings = [];
        const here = await openDatabase(
          { databaseUrl, databasePoolSize: 4 },
          { warn: () => warnings.push('warned') },
        ).then(
          async (database) => (await database.queue.query(ASK).finally(database.close)).rows[0].how,
          () => 'refused',
        );
        const psql = spawnSync(postgresProgram('psql'), ['-XAtw', '-c', ASK, databaseUrl], { encoding: 'utf8' });
        expect({ databaseUrl, here: [here, ...warnings].join(', '), psql: psql.stdout.trim() || 'refused' }).toEqual({
          databaseUrl,
          here: outcome,
          psql: outcome.replace(', warned', ''),
        });
      }

      const DATABASE_URL = `${at('localhost', 'postgres')}?sslrootcert=system`;
      const trusting = await makeProject({}, { DATABASE_URL, NODE_EXTRA_CA_CERTS: ours });
      expect((await trusting.run(['doctor'])).stdout).toContain('over TLS, verified');
    },
  );
});

test.runIf(!ON_POSTGRES)('a handler can create the common extensions in the embedded database', async () => {
  const hash = withEffects({
    async handle(_, { db }) {
      for (const name of ['pgcrypto', '"uuid-ossp"', 'citext', 'pg_trgm']) await db.query(`create extension ${name}`);
      await db.query(`insert into effects select encode(digest('a', 'sha1'), 'hex') where 'A'::citext = 'a'`);
    },
    maxAttempts: 1,
  });
  const inbox = await startInbox({ handlers: { hash } });
  await inbox.send();
  await inbox.settled();
  expect(await effectsOf(inbox)).toEqual(['86f7e437faa5a7fce15d1ddcb9eaeaea377667b8']);
});
