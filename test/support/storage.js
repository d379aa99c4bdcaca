import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import pg from 'pg';
import { onTestFinished } from 'vitest';
import { Keyring } from '../../src/store/encryption/keyring.ts';
import { createDatabase, postgresProgram, startPostgres } from './postgres.js';

export const ON_POSTGRES = Boolean(process.env.TEST_DATABASE_URL);
export const CAN_START_POSTGRES = ON_POSTGRES && Boolean(postgresProgram('initdb'));

export function writeFiles(folder, files) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
}

export function tempFolder(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'inbox-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  writeFiles(folder, files);
  return folder;
}

async function copyOf(template) {
  if (ON_POSTGRES) {
    const database = await createDatabase(process.env.TEST_DATABASE_URL, template);
    onTestFinished(database.drop);
    return { databaseUrl: database.url };
  }
  const dataDir = tempFolder();
  cpSync(template, dataDir, { recursive: true });
  return { dataDir };
}

/** Settings for a database with no schema, of the kind that this run tests. Use it to test migrating. */
export const emptyStorage = () => copyOf(process.env.TEST_EMPTY_TEMPLATE);

/** Settings for a database that has the schema and no data. No service has started on it yet. */
export const migratedStorage = () => copyOf(process.env.TEST_MIGRATED_TEMPLATE);

/** A connection that lasts until the test ends. The store's functions can use it too. */
export async function connect(url) {
  const client = new pg.Client(url).on('error', () => {});
  await client.connect();
  onTestFinished(() => client.end());
  return Object.assign(client, { keyring: new Keyring({ encryptionKey: process.env.TEST_ENCRYPTION_KEY }) });
}

/** A server that a test may crash and reconfigure. */
export async function ownPostgres(settings) {
  const postgres = await startPostgres(settings);
  onTestFinished(postgres.remove);
  return postgres;
}
