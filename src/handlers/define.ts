import type pg from 'pg';
import type { Logger } from 'pino';
import type { AppPayload, AppType, EventOf, InboxEvent, TickEvent, TypePattern } from '../sources/event-types.js';
import type { EmitOptions, PartitionOptions, ScheduleOptions } from './workflow-options.js';

export type * from './workflow-options.js';

/** A way to send SQL. A `pg` client has this shape. */
export interface Db {
  /**
   * Sends one statement. Put values in `values`, and write `$1`, `$2` and so on for them in `sql`.
   *
   * @example
   * await db.query('insert into invoices (event_id, total) values ($1, $2)', [event.id, 120]);
   */
  // biome-ignore lint/suspicious/noExplicitAny: as in pg, only the caller knows a row's columns
  query<Row = Record<string, any>>(
    sql: string,
    values?: readonly unknown[],
  ): Promise<{ rows: Row[]; rowCount: number | null }>;
}

/** What the contexts of `handle` and `handleBatch` have in common. */
export interface CallContext {
  /** The job's transaction. The first query opens it. It commits together with the job, or not at all. */
  db: Db;
  /** The same transaction as a `pg.Pool`, for an ORM. Make the ORM's instance from it in each call. */
  pg: pg.Pool;
  /** A pino logger whose lines name the handler and the job. */
  log: Logger;
  /** Aborts at the timeout, at shutdown, and when the job is cancelled or taken over. Pass it to `fetch`. */
  signal: AbortSignal;
  /** The name that the handler is stored under. It stays the same when you rename the handler with `formerly`. */
  handler: string;
}

/** The second argument of `handle`. */
export interface HandlerContext extends CallContext {
  /** The number of this attempt. The first attempt is 1. */
  attempt: number;
  /** A UUID for this event and handler. It is the same in every retry and replay, so pass it to outside APIs. */
  idempotencyKey: string;
  /**
   * Creates an event for your other handlers. The event commits together with the job, or not at all.
   *
   * @example
   * emit('app:invoice.saved', { invoiceId }, { key: invoiceId });
   */
  emit<Type extends AppType>(type: Type, payload: AppPayload<Type>, options?: EmitOptions): void;
  /**
   * Sets the one timer for this type and key, and replaces an earlier timer that is not yet due. The call commits together
   * with the job. In a replay of a job that was done before, it does nothing.
   *
   * @example
   * schedule('app:loan.quiet', { loanId }, { key: loanId, delayMs: 600_000 });
   */
  schedule<Type extends AppType>(type: Type, payload: AppPayload<Type>, options: ScheduleOptions): void;
  /**
   * Calls off the timer for this type and key, if it is not yet due. It commits as `schedule` does.
   *
   * @example
   * unschedule('app:loan.chase', loanId);
   */
  unschedule(type: AppType, key: string | number): void;
  /**
   * In a handler of `inbox:group.*` or of a join's event, yields the group's parts in index order. By default it yields
   * the best event for each index. With `all: true` it yields every event.
   *
   * @example
   * for await (const part of parts()) statuses.push(part.payload.status);
   */
  parts<On extends TypePattern = 'portal:*'>(options?: { all?: boolean }): AsyncIterable<EventOf<On>>;
}

/** The second argument of `handleBatch`. */
export interface BatchContext extends CallContext {
  /** The idempotency key of one event of the batch. It is the same in every retry and replay. */
  idempotencyKeyOf(event: Pick<InboxEvent, 'id'>): string;
  /**
   * Creates an event that commits together with the batch, or not at all. `from` is the batch's event that led to it.
   *
   * @example
   * emit('app:row.saved', { rowId }, { key: rowId, from: event });
   */
  emit<Type extends AppType>(
    type: Type,
    payload: AppPayload<Type>,
    options: EmitOptions & { key: string | number; from: Pick<InboxEvent, 'id'> },
  ): void;
  /**
   * Sets the one timer for this type and key. `from` is the batch's event that led to the call.
   *
   * @example
   * schedule('app:loan.quiet', { loanId }, { key: loanId, delayMs: 600_000, from: event });
   */
  schedule<Type extends AppType>(
    type: Type,
    payload: AppPayload<Type>,
    options: ScheduleOptions & { from: Pick<InboxEvent, 'id'> },
  ): void;
  /**
   * Calls off the timer for this type and key, if it is not yet due. `from` is the batch's event that led to the call.
   *
   * @example
   * unschedule('app:loan.chase', loanId, { from: event });
   */
  unschedule(type: AppType, key: string | number, options: { from: Pick<InboxEvent, 'id'> }): void;
}

/** What `onError` is told about an attempt. */
export interface FailedAttempt<Event = InboxEvent> {
  /** The event whose job failed. */
  event: Event;
  /** The number of the attempt. The first attempt is 1. */
  attempt: number;
  /** `failed` if the job will be tried again, and `dead` if it has failed permanently. */
  outcome: 'failed' | 'dead';
}

/** The options that every handler and recipe takes. */
export interface HandlerOptions<Event = InboxEvent> {
  /**
   * The name in commands, metrics and the dashboard. The default is the file's name without its ending.
   * When you change a name, put the old name in `formerly`.
   */
  name?: string;
  /** The handler's earlier names, oldest first. It keeps their jobs, history, pause and idempotency keys. The default is none. */
  formerly?: readonly string[];
  /** How many attempts a job gets before it is marked dead. The default is 16, which takes about a day. */
  maxAttempts?: number;
  /**
   * Returns how long to wait after this attempt has failed. By default the first wait is 3 seconds, and each later wait
   * is twice as long, up to 8 hours. Each default wait varies by up to 20%.
   */
  retryDelayMs?(attempt: number): number;
  /** How long a call may run. After that, `signal` aborts and the attempt fails. The default is 300,000: five minutes. */
  timeoutMs?: number;
  /** How many calls may run at once in each process. The default is 10. */
  concurrency?: number;
  /**
   * At most `max` calls start in any `perMs` milliseconds, across all replicas. Retries count too.
   * The default is no limit.
   */
  rateLimit?: { max: number; perMs: number };
  /**
   * Returns the job's serial key. Jobs with the same serial key run one at a time, oldest first. If it returns nothing,
   * the job waits for no other job. By default jobs have no serial key, and run in any order.
   */
  serialKey?(event: Event): string | number | null | undefined;
  /**
   * Splits the jobs by a key, so that one key's backlog does not delay other keys. Each key can have its own limits.
   * It cannot go together with `serialKey` or `handleBatch`. By default all jobs are in one queue.
   *
   * @example { key: (event) => event.payload.customerId, concurrency: 2 }
   */
  partition?: PartitionOptions<Event>;
  /** With `false`, an operator cannot run a done job again. Set it on a handler that pays. The default is `true`. */
  replayable?: boolean;
  /** Runs at each start, before any job, in one replica at a time. Use it to create the handler's tables. */
  setup?(context: Pick<CallContext, 'db' | 'log' | 'handler'>): unknown;
  /** Called for each attempt that fails in this process. If it throws, the job is not affected. */
  onError?(error: unknown, details: FailedAttempt<Event>): unknown;
}

/** A handler that gets one event in each call. */
export interface Handler<On extends string = string> extends HandlerOptions<EventOf<On>> {
  /**
   * The event types to handle: a type such as `talonic:run.completed`, a prefix such as `portal:*`, or a list of these.
   * `*` matches every event from a sender, but no `app:` or `inbox:` event.
   */
  on: On | readonly On[];
  /** Handles one event. If it returns, the job is done. If it throws, the job is tried again later. */
  handle(event: EventOf<On>, context: HandlerContext): unknown;
  /** A handler has `handle` or `handleBatch`, but not both. */
  handleBatch?: undefined;
}

/** A handler that gets several events in each call. */
export interface BatchHandler<On extends string = string> extends HandlerOptions<EventOf<On>> {
  /** The event types to handle: a type such as `app:row.found`, a prefix such as `portal:*`, or a list of these. */
  on: On | readonly On[];
  /**
   * Handles the events whose jobs are due now, oldest first. If it returns, all the jobs are done. If it throws, the
   * batch is split and tried again, until the event that fails is alone.
   */
  handleBatch(events: EventOf<On>[], context: BatchContext): unknown;
  /** The most events in one call, from 1 to 10,000. The default is 100. */
  batchSize?: number;
  /** A handler has `handle` or `handleBatch`, but not both. */
  handle?: undefined;
}

/** A handler that runs at set times. */
export interface CronHandler extends HandlerOptions<TickEvent> {
  /**
   * When to run: a cron expression with five fields, or six with the seconds first.
   *
   * @example '0 2 * * *'
   */
  cron: string;
  /** The time zone of `cron`, such as `America/New_York`. The default is UTC. */
  timeZone?: string;
  /** Handles one tick, once across all replicas. If it throws, the job is tried again later. */
  handle(event: TickEvent, context: HandlerContext): unknown;
  /** A handler has `on` or `cron`, but not both. */
  on?: undefined;
}

/** A handler of any events. */
export type AnyHandler = HandlerOptions<never> &
  ({ on: string | readonly string[] } | { cron: string; timeZone?: string }) &
  (
    | { handle(event: never, context: HandlerContext): unknown }
    | { handleBatch(events: never[], context: BatchContext): unknown; batchSize?: number }
  );

/**
 * Defines a handler that runs at set times. It only adds types, so a plain object works too.
 *
 * @example
 * export default defineHandler({
 *   cron: '0 2 * * *',
 *   timeZone: 'America/New_York',
 *   handle: ({ payload }) => sendReport(payload.scheduledAt),
 * });
 */
export function defineHandler(handler: CronHandler): CronHandler;
/**
 * Defines a handler that gets several events in each call. It only adds types, so a plain object works too.
 *
 * @example
 * export default defineHandler({
 *   on: 'portal:*',
 *   async handleBatch(events, { db }) {
 *     await db.query('insert into seen select unnest($1::text[])', [events.map((event) => event.id)]);
 *   },
 * });
 */
export function defineHandler<const On extends TypePattern>(handler: BatchHandler<On>): BatchHandler<On>;
/**
 * Defines a handler. It types `event` from `on`, and does nothing else, so a plain object works too.
 *
 * @example
 * export default defineHandler({
 *   on: 'portal:extraction',
 *   async handle(event, { db }) {
 *     await db.query('insert into documents (id, status) values ($1, $2)', [event.payload._id, event.payload.status]);
 *   },
 * });
 */
export function defineHandler<const On extends TypePattern>(handler: Handler<On>): Handler<On>;
export function defineHandler(handler: object): object {
  return handler;
}
