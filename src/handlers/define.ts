import type { Logger } from 'pino';
import type { EventOf, InboxEvent, TypePattern } from '../sources/event-types.js';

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

export interface HandlerContext {
  /** The first query opens a transaction, which commits together with the job's completion or not at all. */
  db: Db;
  log: Logger;
  /** Aborts at the timeout, at shutdown, and when the job is taken away. */
  signal: AbortSignal;
  /** Counts from 1. */
  attempt: number;
  /** The same over retries and replays: pass it to outside APIs. */
  idempotencyKey: string;
  /** The name that it is stored under, which stays the same when it is renamed with `formerly`. */
  handler: string;
  /** For group events: the best event of each index, or with `all` every one, in index order. */
  parts<On extends TypePattern = 'portal:*'>(options?: { all?: boolean }): AsyncIterable<EventOf<On>>;
}

export interface HandlerOptions<Event = InboxEvent> {
  /** Its identity in the database. By default the file's name, less its ending. */
  name?: string;
  maxAttempts?: number;
  /** The wait after this attempt has failed. */
  retryDelayMs?(attempt: number): number;
  timeoutMs?: number;
  /** Jobs at once, in each process. */
  concurrency?: number;
  /** Jobs with the same key run one at a time, oldest first. A job with none waits for nobody. */
  serialKey?(event: Event): string | number | null | undefined;
  /** With `false`, a done job never runs again. */
  replayable?: boolean;
  /** Runs at start, before any job, in one replica at a time. */
  setup?(context: Pick<HandlerContext, 'db' | 'log' | 'handler'>): unknown;
}

export interface Handler<On extends string = string> extends HandlerOptions<EventOf<On>> {
  on: On | readonly On[];
  /** Return: done. Throw: retry. */
  handle(event: EventOf<On>, context: HandlerContext): unknown;
}

/** A handler of any events. */
export interface AnyHandler extends HandlerOptions<never> {
  on: string | readonly string[];
  handle(event: never, context: HandlerContext): unknown;
}

/** Adds types only: a plain object works too. */
export function defineHandler<const On extends TypePattern>(handler: Handler<On>): Handler<On> {
  return handler;
}
