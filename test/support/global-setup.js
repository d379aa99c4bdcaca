// Chooses the database for this run, and makes the templates that each test copies. Workers inherit process.env.
import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { migrate } from '../../src/store/db/migrate.ts';
import { openDatabase } from '../../src/store/db/open.ts';
import { createDatabase, initCluster, postgresProgram, startPostgres } from './postgres.js';
import { findBrowser, findProgram } from './programs.js';

// Tests of durability start a server of their own, with the default settings.
const THROWAWAY_SERVER = { fsync: 'off', full_page_writes: 'off', max_connections: 500 };

const { env } = process;
const cleanUps = [];

function removeLater(folder) {
  cleanUps.push(() => rmSync(folder, { recursive: true }));
  return folder;
}

async function applyMigrations(storage) {
  const database = await openDatabase({ ...storage, databasePoolSize: 4 });
  await migrate(database).finally(() => database.close());
}

async function preparePostgres() {
  if (postgresProgram('initdb')) env.TEST_CLUSTER_TEMPLATE = removeLater(initCluster());
  if (!env.TEST_DATABASE_URL) {
    const server = await startPostgres(THROWAWAY_SERVER);
    cleanUps.push(server.remove);
    env.TEST_DATABASE_URL = server.url;
  }
  const template = await createDatabase(env.TEST_DATABASE_URL);
  cleanUps.push(template.drop);
  await applyMigrations({ databaseUrl: template.url });
  env.TEST_MIGRATED_TEMPLATE = template.name;
}

async function prepareEmbedded() {
  const folder = removeLater(mkdtempSync(join(tmpdir(), 'inbox-templates-')));
  const [empty, migrated] = [join(folder, 'empty'), join(folder, 'migrated')];
  await (await openDatabase({ dataDir: empty })).close();
  cpSync(empty, migrated, { recursive: true });
  await applyMigrations({ dataDir: migrated });
  Object.assign(env, { TEST_EMPTY_TEMPLATE: empty, TEST_MIGRATED_TEMPLATE: migrated });
}

function reportSkips(onPostgres, quick) {
  const noInitdb = !postgresProgram('initdb') && "Postgres's initdb was not found";
  const skipped = [
    quick && 'the slow tests. To run them too: npm run test:all',
    !onPostgres &&
      `the crash and race tests, which the embedded database cannot run: ${noInitdb || 'TEST_DATABASE is embedded'}`,
    onPostgres && noInitdb && `the tests that crash Postgres, because ${noInitdb}`,
    !findBrowser() && "the dashboard's browser tests, because no Chromium was found",
    ...['openssl', 'pgbouncer', 'caddy', 'promtool'].map(
      (name) => !findProgram(name) && `the tests that need ${name}, which was not found`,
    ),
  ];
  for (const reason of skipped.filter(Boolean)) console.log(`Skipping ${reason}`);
}

export async function setup({ vite }) {
  if (env.TEST_DATABASE && env.TEST_DATABASE !== 'embedded')
    throw new Error('TEST_DATABASE must be "embedded" or unset. To choose a Postgres server, set TEST_DATABASE_URL.');
  if (env.TEST_DATABASE) delete env.TEST_DATABASE_URL;
  const onPostgres = !env.TEST_DATABASE && Boolean(env.TEST_DATABASE_URL || postgresProgram('initdb'));
  reportSkips(onPostgres, vite.config.mode === 'quick');
  await (onPostgres ? preparePostgres() : prepareEmbedded());
}

export async function teardown() {
  for (const cleanUp of cleanUps.reverse()) await cleanUp();
}
