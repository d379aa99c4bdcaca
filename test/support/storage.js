import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import pg from 'pg';
import { onTestFinished } from 'vitest';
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

/** Settings for an empty database of the kind that this run tests. */
export async function emptyStorage() {
  if (ON_POSTGRES) {
    const database = await createDatabase(process.env.TEST_DATABASE_URL);
    onTestFinished(database.drop);
    return { databaseUrl: database.url };
  }
  const dataDir = tempFolder();
  cpSync(process.env.TEST_DATA_TEMPLATE, dataDir, { recursive: true });
  return { dataDir };
}

/** A connection that lasts until the test ends. */
export async function connect(url) {
  const client = new pg.Client(url).on('error', () => {});
  await client.connect();
  onTestFinished(() => client.end());
  return client;
}

/** A server that a test may crash and reconfigure. */
export async function ownPostgres(settings) {
  const postgres = await startPostgres(settings);
  onTestFinished(postgres.remove);
  return postgres;
}
