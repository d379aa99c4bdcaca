import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { messageOf, UserError } from '../../runtime/user-error.js';
import { Keyring, type KeySettings } from '../encryption/keyring.js';
import type { Database } from './database.js';
import { openEmbedded } from './embedded.js';
import { openPostgres } from './postgres.js';
import { reachServer } from './reach.js';
import { ServerClient, type ServerConfig } from './server-client.js';

export async function openDatabase(
  settings: { databaseUrl?: string | undefined; databasePoolSize: number; dataDir?: string | undefined } & KeySettings,
  log: { warn(text: string): void } = console,
): Promise<Database> {
  const keyring = new Keyring(settings);
  if (!settings.databaseUrl) return openEmbedded(settings.dataDir, keyring);
  const route = await reachServer(settings.databaseUrl);
  if (route.warning) log.warn(route.warning);
  return openPostgres(route, settings.databasePoolSize, keyring, (text) => log.warn(text));
}

async function runAlone(config: ServerConfig, statement: string): Promise<void> {
  const client = new ServerClient(config);
  await client.connect();
  await client.query(statement).finally(() => client.end());
}

/** Makes an empty database on the server that `url` names, and leaves the URL's own database alone. `close` drops it. */
export async function openScratchDatabase(url: string, poolSize: number): Promise<Database> {
  const route = await reachServer(url);
  const name = `webhook_inbox_test_${randomUUID().replaceAll('-', '')}`;
  const drop = () => runAlone(route.config, `drop database if exists ${name} with (force)`);
  try {
    await runAlone(route.config, `create database ${name}`);
    const config = { ...route.config, database: name };
    if (route.schema) await runAlone(config, `create schema if not exists ${pg.escapeIdentifier(route.schema)}`);
    const database = await openPostgres({ ...route, config }, poolSize, new Keyring(), () => {});
    return { ...database, close: () => database.close().then(drop) };
  } catch (error) {
    await drop().catch(() => {});
    if (error instanceof UserError) throw error;
    throw new UserError(
      `Cannot make a database for the test inbox: ${messageOf(error)}\n` +
        'Give databaseUrl a role with CREATEDB and no pooler in between, or leave it out to test in memory.',
    );
  }
}
