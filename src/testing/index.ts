import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { listJobs } from '../admin/operations/events.js';
import { settingRules } from '../config.js';
import { checkHandlerList, type HandlerList } from '../handlers/check.js';
import type { Db } from '../handlers/define.js';
import { startService } from '../service.js';
import { sampleOf, signedHeaders, sourceOf } from '../sources/compose.js';
import type { Source } from '../sources/define.js';
import type { TypePattern } from '../sources/event-types.js';
import type { Issue } from '../sources/interpret.js';
import { registryWith } from '../sources/registry.js';
import { openDatabase } from '../store/db/open.js';
import { timeOutGroups } from '../store/events/groups.js';
import { endWaits, hasWorkNow } from '../store/jobs/testing.js';
import { createLog, type Logger } from '../telemetry/log.js';
import { withChanges } from './changes.js';

export interface TestInboxOptions {
  /** By name, or a list of handlers that each have a `name`. */
  handlers: HandlerList;
  sources?: Record<string, Source>;
  /** An empty Postgres database to use in place of one in memory. */
  databaseUrl?: string | undefined;
  /** Silent by default. */
  log?: Logger;
}

export interface TestAnswer {
  status: 'accepted' | 'duplicate' | 'held';
  issues?: Issue[];
}

export interface TestJob {
  handler: string;
  eventId: string;
  type: string;
  state: string;
  attempts: number;
  /** The class, code and place of the last error. */
  error: string | null;
  message: string | null;
}

export interface TestInbox {
  /** Signs and delivers a sample of this type. Objects in `changes` are merged into it, and other values replace. */
  deliver(type: TypePattern, changes?: object): Promise<TestAnswer>;
  /** Signs and delivers exactly this body. */
  deliverRaw(source: string, body: string | Buffer, headers?: Record<string, string>): Promise<TestAnswer>;
  /** Waits until no job is running or due. Returns every job so far, oldest event first. */
  drain(): Promise<TestJob[]>;
  /** Acts as if retry delays, pauses and group timeouts had all run out. */
  skipWaits(): Promise<void>;
  /** For looking at the tables that handlers wrote. */
  db: Db;
  stop(): Promise<void>;
}

const ALL = 1_000_000;

/** The real intake and worker, with no server and a database in memory. */
export async function createTestInbox(options: TestInboxOptions): Promise<TestInbox> {
  const settings = settingRules.parse({ shutdownSeconds: 0 });
  const registry = registryWith(options.sources);
  const handlers = checkHandlerList(options.handlers);
  const key = randomUUID();
  const keys = new Map([...registry.keys()].map((source) => [source, [key]]));
  const database = await openDatabase({ ...settings, dataDir: undefined, databaseUrl: options.databaseUrl });
  const service = await startService(
    { settings, registry, keys, handlers, log: options.log ?? createLog('silent') },
    database,
  );

  const deliverRaw: TestInbox['deliverRaw'] = async (type, text, extra = {}) => {
    const { name, source } = sourceOf(registry, type);
    const body = Buffer.from(text);
    const headers = Object.fromEntries(new Headers({ ...extra, ...signedHeaders(source, key, body) }));
    const answer = await service.intake.receiver.receive({ source: name, headers, readBody: async () => body });
    if (answer.status >= 300) throw new Error(`The delivery was refused with ${answer.status}: ${answer.body}`);
    return JSON.parse(answer.body);
  };

  return {
    deliverRaw,
    deliver: async (type, changes = {}) =>
      deliverRaw(type, JSON.stringify(withChanges(sampleOf(registry, type), changes))),
    async drain() {
      while (
        await hasWorkNow(
          database.admin,
          handlers.map(({ name }) => name),
        )
      ) {
        await service.worker.poll();
        await sleep(5);
      }
      const { items } = await listJobs({ database, registry, keyed: undefined }, {}, ALL);
      return items.reverse().map(({ handler, eventId, type, state, attempts, error, message }) => ({
        handler,
        eventId,
        type,
        state,
        attempts,
        error,
        message,
      }));
    },
    async skipWaits() {
      await endWaits(database.admin);
      await timeOutGroups(database.admin, -1, ALL);
    },
    db: { query: (text, values) => database.admin.query(text, values as unknown[]) } as Db,
    stop: service.stop,
  };
}
