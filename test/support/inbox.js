import { createServer } from 'node:http';
import { onTestFinished } from 'vitest';
import { settingRules } from '../../src/config.ts';
import { checkHandlerList } from '../../src/handlers/check.ts';
import { createPublicApp } from '../../src/intake/http/routes.ts';
import { createPublicServer } from '../../src/intake/http/server.ts';
import { startService } from '../../src/service.ts';
import { registryWith } from '../../src/sources/registry.ts';
import { openDatabase } from '../../src/store/db/open.ts';
import { createLog } from '../../src/telemetry/log.ts';
import { listenOnLoopback } from './net.js';
import { adminApi, KEYS, portalBody, post, TOKEN } from './sender.js';
import { migratedStorage } from './storage.js';
import { eventually } from './wait.js';

/** The whole service in this process, on real ports. Pass another inbox's `storage` to restart it or add a replica. */
export async function startInbox({
  handlers = {},
  sources,
  keys = KEYS,
  urlTokens = {},
  adminTokens,
  storage,
  ...overrides
} = {}) {
  storage ??= await migratedStorage();
  const settings = settingRules.parse({
    ...storage,
    adminPort: 0,
    adminToken: TOKEN,
    shutdownSeconds: 0,
    encryptionKey: process.env.TEST_ENCRYPTION_KEY,
    ...overrides,
  });
  const logs = [];
  const log = createLog(settings.logLevel, { write: (line) => logs.push(JSON.parse(line)) });
  const database = await openDatabase(settings, log);
  const listsOf = (given) => new Map(Object.entries(given).map(([source, key]) => [source, [key].flat()]));
  const service = await startService(
    {
      settings,
      log,
      registry: registryWith(sources),
      keys: listsOf(keys),
      urlTokens: listsOf(urlTokens),
      adminTokens,
      handlers: checkHandlerList(handlers),
    },
    database,
  );
  const server = createPublicServer(createPublicApp(service.intake, true), undefined, log);
  const url = `http://127.0.0.1:${await listenOnLoopback(server)}`;
  const adminUrl = await service.listenForAdmin();

  let stopped;
  const stop = () => {
    stopped ??= service.stop().then(() => server.close().closeAllConnections());
    return stopped;
  };
  onTestFinished(stop);
  const sql = async (text, values) => (await database.admin.query(text, values)).rows;
  const api = adminApi(adminUrl);
  return {
    url,
    adminUrl,
    storage,
    database,
    logs,
    sql,
    api,
    stop,
    /** How many sessions of this database wait for `event`, a `wait_event` of pg_stat_activity. */
    async waitingFor(event) {
      const waiting = 'select from pg_stat_activity where datname = current_database() and wait_event = $1';
      return (await sql(waiting, [event])).length;
    },
    post: (source, body, headers) => post(url, source, body, headers),
    /** A portal delivery with these fields. */
    send: (fields) => post(url, 'portal', portalBody(fields)),
    /** Waits until every job is done or dead, and returns them all, oldest first. */
    async settled(timeoutMs) {
      await eventually(
        async () => (await sql(`select from webhook_inbox.jobs where state <> 'dead' limit 1`)).length === 0,
        timeoutMs,
      );
      return (await api.items('/jobs?limit=1000')).reverse();
    },
  };
}

/** A handler that keeps the events it is given. */
export function recorder(on = '*', options = {}) {
  const events = [];
  // The inbox warns of a field that it can list and does not know.
  return Object.defineProperty({ on, handle: (event) => void events.push(event), ...options }, 'events', {
    value: events,
  });
}

/** A handler that always throws `thrown`, and is retried at once. */
export const throwing = (thrown, options = {}) => ({
  on: '*',
  retryDelayMs: () => 0,
  handle() {
    throw thrown;
  },
  ...options,
});

/** A handler that has a table, `effects (note)`, for `handle` to write to. */
export const withEffects = (handler) => ({
  on: '*',
  setup: ({ db }) => db.query('create table if not exists effects (note text)'),
  ...handler,
});

export const writeEffect = (db, note = 'written') => db.query('insert into effects values ($1)', [note]);

export const effectsOf = async (inbox) =>
  (await inbox.sql('select note from effects order by note')).map(({ note }) => note);

export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

/** Stands in for a sender's API or a user's service. */
export async function startMock(listener, server = createServer()) {
  const port = await listenOnLoopback(server.on('request', listener));
  onTestFinished(() => server.close().closeAllConnections());
  return { port, url: `http://127.0.0.1:${port}` };
}

/** Stores `count` portal events, numbered in `n`, while `handler` is paused, and then resumes it. */
export async function sendBacklog(inbox, handler, count, fieldsOf = () => ({})) {
  await inbox.api(`/handlers/${handler}/pause`, {});
  for (let from = 0; from < count; from += 50) {
    const numbers = Array.from({ length: Math.min(50, count - from) }, (_, offset) => from + offset);
    await Promise.all(numbers.map((n) => inbox.send({ n, ...fieldsOf(n) })));
  }
  await inbox.api(`/handlers/${handler}/resume`, {});
}
