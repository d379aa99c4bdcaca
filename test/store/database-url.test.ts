import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { openDatabase, openScratchDatabase } from '../../src/store/db/open.ts';
import { HAS_OPENSSL, makeAuthority } from '../support/certificates.js';
import { postgresWithTls, startPgBouncer } from '../support/hosts.js';
import { startInbox, withEffects } from '../support/inbox.js';
import { postgresProgram, query } from '../support/postgres.js';
import { findProgram } from '../support/programs.js';
import { makeProject } from '../support/project.js';
import { CAN_START_POSTGRES, emptyStorage, ON_POSTGRES } from '../support/storage.js';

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
    { tags: 'slow' },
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
        [`${at('localhost', 'plain')}?requiressl=1`]: 'refused',
        [`${named}?sslmode=require&channel_binding=required`]: 'refused',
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
