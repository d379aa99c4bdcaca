import type { HandlerList } from '../handlers/check.js';
import type { Db, EmitOptions, ScheduleOptions } from '../handlers/define.js';
import type { Source } from '../sources/define.js';
import type { AppPayload, AppType, TypePattern } from '../sources/event-types.js';
import type { JobState } from '../store/jobs/states.js';
import type { Logger } from '../telemetry/log.js';
import type { TestAnswer } from './sender.js';

/** The options of `createTestInbox`. */
export interface TestInboxOptions {
  /**
   * The handlers to run: an object of handlers by name, or a list of handlers that each have a `name`.
   *
   * @example { saveInvoice, notifyTeam }
   */
  handlers: HandlerList;
  /**
   * Your sources and presets, by name. They need no signing keys, because the test inbox makes its own.
   *
   * @default Only the built-in `portal` and `talonic`.
   * @example { stripe: stripe() }
   */
  sources?: Record<string, Source>;
  /**
   * A Postgres server to use. The test inbox makes a database of its own there, and drops it at `stop()`.
   * The role needs `CREATEDB`. Use a server to test how the transactions of several jobs meet.
   *
   * @default A database in memory, which has one connection.
   * @example process.env.TEST_DATABASE_URL
   */
  databaseUrl?: string | undefined;
  /**
   * Runs on the empty database before any handler's `setup`, as your app's migrations would.
   *
   * @default Nothing runs.
   * @example (db) => db.query('create table invoices (number text primary key)')
   */
  prepare?(db: Db): unknown;
  /**
   * A pino logger for the inbox's log and for `ctx.log`.
   *
   * @default Nothing is logged.
   * @example pino({ level: 'debug' })
   */
  log?: Logger;
}

/** One handler's job for one event, as `drain()` returns it. */
export interface TestJob {
  /** The handler's name. */
  handler: string;
  /** The event's id. Give it as `id` to `replay()` or `erase()`. */
  eventId: string;
  /** The event's type, such as `portal:extraction`. */
  type: string;
  /** A job that waits for a retry or a rate limit is `pending`. A job that waits for its timer is `scheduled`. */
  state: JobState;
  /** How many attempts have ended. An attempt that threw `RetryLater` does not count. */
  attempts: number;
  /** The class, code and place of the last error, or null if the job has no error. */
  error: string | null;
  /** The message of the last error, or null if the job has no error. */
  message: string | null;
}

/**
 * Selects what `replay()` or `erase()` acts on, as the options of those commands do. Every field that you give must match.
 *
 * @example { state: 'done', handler: 'saveInvoice' }
 */
export interface TestFilter {
  /** Only the event with this id. */
  id?: string;
  /** Only events from this source, such as `portal`. */
  source?: string;
  /** Only events of this type, or with a prefix that ends in `*`. */
  type?: TypePattern;
  /** Only jobs of this handler. A replay of `done` or `missed` jobs needs it. */
  handler?: string;
  /**
   * Only jobs in this state.
   *
   * @default `dead` for `replay()`, and any state for `erase()`.
   */
  state?: JobState;
  /**
   * Only events whose body holds this text. Put quotes around an id, so that `cust_42` does not match `cust_421`.
   *
   * @example '"cust_42"'
   */
  containing?: string;
  /**
   * Lets `erase()` cancel unfinished jobs, and lets `replay()` pass the guard for `replayable: false`.
   *
   * @default false
   */
  force?: boolean;
  /**
   * For `erase()`: also erases the emitted events that `containing` spares because their siblings hold the text.
   *
   * @default false
   */
  withEmitted?: boolean;
}

/** An inbox for a test. `createTestInbox` makes one. */
export interface TestInbox {
  /**
   * Signs and delivers a sample of this type, with a fresh dedupe key. Call `drain()` to wait for its jobs.
   *
   * @param type The event's type. `inbox:` and `app:` types work too.
   * @param changes Objects are merged into the sample, other values replace, and `undefined` removes a field.
   *   An `app:` type has no sample, so `changes` is its whole payload. The default is no change.
   * @param headers Added to the sample's headers, or in their place.
   * @param query The URL's query, for a source whose signature covers it. The default is none.
   * @example
   * await inbox.deliver('portal:extraction', { _id: 'a', status: 'Processed' });
   */
  deliver(
    type: TypePattern,
    changes?: object,
    headers?: Record<string, string>,
    query?: Record<string, string>,
  ): Promise<TestAnswer>;
  /**
   * Signs and delivers exactly this body. `headers` and `query` are as for `deliver()`.
   *
   * @example
   * await inbox.deliverRaw('portal', readFileSync('test/captured.json'));
   */
  deliverRaw(
    source: string,
    body: string | Buffer,
    headers?: Record<string, string>,
    query?: Record<string, string>,
  ): Promise<TestAnswer>;
  /**
   * Stores an `app:` event, as your app's `inbox.emit()` does. `key` defaults to a fresh key, and `delayMs` to no delay.
   *
   * @example
   * await inbox.emit('app:invoice.due', { number: 'A-17' }, { delayMs: 86_400_000 });
   */
  emit<Type extends AppType>(type: Type, payload: AppPayload<Type>, options?: EmitOptions): Promise<TestAnswer>;
  /**
   * Sets a timer, as your app's `inbox.schedule()` does.
   *
   * @example
   * await inbox.schedule('app:loan.chase', { loanId: 'L-1' }, { key: 'L-1', delayMs: 86_400_000 });
   */
  schedule<Type extends AppType>(
    type: Type,
    payload: AppPayload<Type>,
    options: ScheduleOptions,
  ): Promise<{ eventId: string; replaced: boolean }>;
  /**
   * Calls off a timer, as your app's `inbox.unschedule()` does.
   *
   * @example
   * await inbox.unschedule('app:loan.chase', 'L-1');
   */
  unschedule(type: AppType, key: string | number): Promise<{ removed: boolean }>;
  /**
   * Waits until no job is running or can start. Returns every job so far, oldest event first.
   *
   * @example
   * expect(await inbox.drain()).toMatchObject([{ state: 'done' }]);
   */
  drain(): Promise<TestJob[]>;
  /**
   * Moves the inbox's clock by `ms`, and runs the timers, retries, cron ticks and group timeouts of that time in their order.
   * Returns what `drain()` returns. It does not move `Date.now()`.
   *
   * @example
   * await inbox.advance(10 * 60_000);
   */
  advance(ms: number): Promise<TestJob[]>;
  /**
   * Ends the retry delays, pauses, timers and group timeouts that are running. Lifts rate limits for the next `drain()`.
   *
   * @example
   * await inbox.skipWaits();
   * await inbox.drain();
   */
  skipWaits(): Promise<void>;
  /**
   * Runs jobs again, as the command `replay` does. Returns how many jobs will run again.
   * Throws if a guard left a job as it is.
   *
   * @param filter The default is all dead jobs.
   * @example
   * await inbox.replay({ state: 'done', handler: 'saveInvoice' });
   */
  replay(filter?: TestFilter): Promise<number>;
  /**
   * Erases events, as the command `erase` does. Returns how many matching bodies it erased.
   * Throws if an event has an unfinished or dead job, unless the filter has `force: true`.
   *
   * @example
   * await inbox.erase({ containing: '"cust_42"' });
   */
  erase(filter: TestFilter): Promise<number>;
  /**
   * Reads or changes the tables that your handlers use.
   *
   * @example
   * const { rows } = await inbox.db.query('select * from invoices');
   */
  db: Db;
  /**
   * Stops the inbox and drops its database. It is safe to call twice, and needs no `this`.
   *
   * @example
   * onTestFinished(inbox.stop);
   */
  stop(): Promise<void>;
}
