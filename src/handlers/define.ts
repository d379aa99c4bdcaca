import type pg from 'pg';
import type { Logger } from 'pino';
import type { AppPayload, AppType, EventOf, InboxEvent, TypePattern } from '../sources/event-types.js';

export interface Db {
  // biome-ignore lint/suspicious/noExplicitAny: as in pg, a row's columns are the caller's to know
  query<Row = Record<string, any>>(
    sql: string,
    values?: readonly unknown[],
  ): Promise<{ rows: Row[]; rowCount: number | null }>;
}

export interface EmitOptions {
  /** With the type, it makes one event for ever. In a job it defaults to the job's `idempotencyKey`. */
  key?: string | number;
  /** The event's jobs are not due until then. */
  delayMs?: number;
}

/** What the contexts of `handle` and `handleBatch` have in common. */
export interface CallContext {
  /** The first query opens a transaction, which commits together with the job's completion or not at all. */
  db: Db;
  /** For ORMs: a pool, all of whose connections are that transaction. */
  pg: pg.Pool;
  log: Logger;
  /** Aborts at the timeout, at shutdown, and when the job is taken away. */
  signal: AbortSignal;
  /** The name that it is stored under, which stays the same when it is renamed with `formerly`. */
  handler: string;
}

export interface HandlerContext extends CallContext {
  /** Counts from 1. */
  attempt: number;
  /** The same over retries and replays: pass it to outside APIs. */
  idempotencyKey: string;
  /** Makes an event that commits with the job, or not at all. */
  emit<Type extends AppType>(type: Type, payload: AppPayload<Type>, options?: EmitOptions): void;
  /** For group events: the best event of each index, or with `all` every one, in index order. */
  parts<On extends TypePattern = 'portal:*'>(options?: { all?: boolean }): AsyncIterable<EventOf<On>>;
}

export interface BatchContext extends CallContext {
  idempotencyKeyOf(event: Pick<InboxEvent, 'id'>): string;
  /** Makes an event that commits with the batch, or not at all. `from` is the event of the batch that led to it. */
  emit<Type extends AppType>(
    type: Type,
    payload: AppPayload<Type>,
    options: EmitOptions & { key: string | number; from: Pick<InboxEvent, 'id'> },
  ): void;
}

export interface FailedAttempt<Event = InboxEvent> {
  event: Event;
  attempt: number;
  /** `failed`: the job will be tried again. */
  outcome: 'failed' | 'dead';
}

export interface HandlerOptions<Event = InboxEvent> {
  /** By default the file's name, less its ending. To change it, see `formerly`. */
  name?: string;
  /** Its earlier names, oldest first. It takes over their jobs, history, pause and idempotency keys. */
  formerly?: readonly string[];
  maxAttempts?: number;
  /** The wait after this attempt has failed. */
  retryDelayMs?(attempt: number): number;
  timeoutMs?: number;
  /** Calls at once, in each process. */
  concurrency?: number;
  /** At most `max` calls start in any `perMs`, over all replicas, retries included. */
  rateLimit?: { max: number; perMs: number };
  /** Jobs with the same key run one at a time, oldest first. A job with none waits for nobody. */
  serialKey?(event: Event): string | number | null | undefined;
  /** With `false`, a done job never runs again. */
  replayable?: boolean;
  /** Runs at start, before any job, in one replica at a time. */
  setup?(context: Pick<CallContext, 'db' | 'log' | 'handler'>): unknown;
  /** Hears of each attempt that fails in this process. A throw in it changes nothing. */
  onError?(error: unknown, details: FailedAttempt<Event>): unknown;
}

export interface Handler<On extends string = string> extends HandlerOptions<EventOf<On>> {
  on: On | readonly On[];
  /** Return: done. Throw: retry. */
  handle(event: EventOf<On>, context: HandlerContext): unknown;
  handleBatch?: undefined;
}

export interface BatchHandler<On extends string = string> extends HandlerOptions<EventOf<On>> {
  on: On | readonly On[];
  /** Gets the jobs that are due now, oldest first. Return: all are done. Throw: the batch is split. */
  handleBatch(events: EventOf<On>[], context: BatchContext): unknown;
  batchSize?: number;
  handle?: undefined;
}

/** A handler of any events. */
export type AnyHandler = HandlerOptions<never> & { on: string | readonly string[] } & (
    | { handle(event: never, context: HandlerContext): unknown }
    | { handleBatch(events: never[], context: BatchContext): unknown; batchSize?: number }
  );

/** Adds types only: a plain object works too. */
export function defineHandler<const On extends TypePattern>(handler: BatchHandler<On>): BatchHandler<On>;
export function defineHandler<const On extends TypePattern>(handler: Handler<On>): Handler<On>;
export function defineHandler(handler: object): object {
  return handler;
}
