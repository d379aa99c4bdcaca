import { randomUUID } from 'node:crypto';
import { BULK, runBulk, type Verb } from '../admin/operations/bulk.js';
import { listJobs } from '../admin/operations/events.js';
import { parseInput } from '../admin/problem.js';
import { settingRules } from '../config.js';
import { checkHandlerList } from '../handlers/check.js';
import type { Db } from '../handlers/define.js';
import { startService } from '../service.js';
import { registryWith } from '../sources/registry.js';
import { APP_TYPES } from '../store/db/client.js';
import type { Database } from '../store/db/database.js';
import { openEmbedded } from '../store/db/embedded.js';
import { openScratchDatabase } from '../store/db/open.js';
import { type Emission, emitEvent } from '../store/events/emitted.js';
import { scheduleEvent, unscheduleEvent } from '../store/events/timers.js';
import { makeSystemEvent } from '../store/jobs/testing.js';
import { createLog } from '../telemetry/log.js';
import { ownSampleOf } from './own-events.js';
import { PUBLIC_URL, type TestAnswer, TestSender, withChanges } from './sender.js';
import { TestTime } from './time.js';
import type { TestFilter, TestInbox, TestInboxOptions, TestJob } from './types.js';

export type { TestAnswer, TestFilter, TestInbox, TestInboxOptions, TestJob };

const ALL = 1_000_000;

/** The test's own way to its tables. It reads values as handlers do. */
const dbOf = (database: Database) =>
  ({ query: (text, values) => database.admin.query({ text, values: values as unknown[], types: APP_TYPES }) }) as Db;

/**
 * Starts an inbox for a test: the real intake and worker, with no server, on a database of their own.
 * The database is in memory unless you give `databaseUrl`. Making it takes a few seconds, so raise your runner's timeout.
 *
 * @example
 * const inbox = await createTestInbox({ handlers: { saveInvoice } });
 * onTestFinished(inbox.stop);
 * await inbox.deliver('portal:extraction', { _id: 'a' });
 * expect(await inbox.drain()).toMatchObject([{ handler: 'saveInvoice', state: 'done' }]);
 */
export async function createTestInbox(options: TestInboxOptions): Promise<TestInbox> {
  const settings = settingRules.parse({ shutdownSeconds: 0, publicUrl: PUBLIC_URL });
  const registry = registryWith(options.sources);
  const handlers = checkHandlerList(options.handlers);
  const sender = new TestSender(registry);
  const database = await (options.databaseUrl
    ? openScratchDatabase(options.databaseUrl, settings.databasePoolSize)
    : openEmbedded());
  const db = dbOf(database);
  try {
    await options.prepare?.(db);
  } catch (error) {
    await database.close();
    throw error;
  }
  const log = options.log ?? createLog('silent');
  const service = await startService({ settings, registry, keys: sender.keys, handlers, log }, database);
  const { receiver } = service.intake;
  const admin = { database, settings, registry, sourcesWithSigningKey: undefined };
  const sql = database.admin;
  const time = new TestTime(service.worker, sql, settings.groupTimeoutSeconds);
  let stopped: Promise<void> | undefined;

  async function emit(emission: Emission): Promise<TestAnswer> {
    const { status } = await emitEvent(sql, emission, settings.maxBodyBytes);
    return { status: status === 'accepted' ? status : 'duplicate' };
  }

  async function operate(verb: Verb, filter: TestFilter): Promise<number> {
    const { count, left } = await runBulk(admin, verb, parseInput(BULK[verb].input, filter), 'test');
    if (left[0]) throw new Error(`The event ${left[0].id} was left as it is. ${left[0].why}`);
    return count;
  }

  async function listAllJobs(): Promise<TestJob[]> {
    const { items } = await listJobs(admin, {}, ALL);
    return items.reverse().map(({ handler, eventId, type, state, attempts, error, message }) => ({
      ...{ handler, eventId, type, state, attempts, error, message },
    }));
  }

  return {
    db,
    async deliver(type, changes, headers, query) {
      if (type.startsWith('app:')) return emit({ type, payload: changes ?? {}, key: randomUUID() });
      if (!type.startsWith('inbox:'))
        return sender.send(receiver, type, sender.sampleBody(type, changes), headers, query);
      await makeSystemEvent(sql, type, withChanges(ownSampleOf(type), changes ?? {}));
      return { status: 'accepted' };
    },
    deliverRaw: (source, body, headers, query) => sender.send(receiver, source, Buffer.from(body), headers, query),
    emit: (type, payload, { key = randomUUID(), ...options } = {}) => emit({ ...options, type, payload, key }),
    schedule: (type, payload, options) =>
      scheduleEvent(sql, { ...options, type, payload }, settings.maxBodyBytes, service.worker.clock.aheadMs),
    unschedule: (type, key) => unscheduleEvent(sql, { type, key }),
    replay: (filter = {}) => operate('replay', filter),
    erase: (filter) => operate('erase', filter),
    drain: () => time.runDueJobs().then(listAllJobs),
    advance: (ms) => time.advance(ms).then(listAllJobs),
    skipWaits: () => time.skipWaits(),
    stop: () => (stopped ??= service.stop()),
  };
}
