import type { HandlerList } from '../handlers/check.js';
import type { Db, EmitOptions } from '../handlers/define.js';
import type { Source } from '../sources/define.js';
import type { AppPayload, AppType, TypePattern } from '../sources/event-types.js';
import type { JobState } from '../store/jobs/states.js';
import type { Logger } from '../telemetry/log.js';
import type { TestAnswer } from './sender.js';

export interface TestInboxOptions {
  /** By name, or a list of handlers that each have a `name`. */
  handlers: HandlerList;
  sources?: Record<string, Source>;
  /** A Postgres server to use in place of memory. The inbox makes a database of its own there, and drops it at `stop()`. */
  databaseUrl?: string | undefined;
  /** Runs on the empty database before any handler's `setup`, as your app's migrations would. */
  prepare?(db: Db): unknown;
  /** Silent by default. */
  log?: Logger;
}

export interface TestJob {
  handler: string;
  eventId: string;
  type: string;
  state: JobState;
  attempts: number;
  /** The class, code and place of the last error. */
  error: string | null;
  message: string | null;
}

/** As the commands take them. */
export interface TestFilter {
  id?: string;
  source?: string;
  type?: TypePattern;
  handler?: string;
  state?: JobState;
  containing?: string;
  force?: boolean;
}

export interface TestInbox {
  /**
   * Signs and delivers a sample of this type. Objects in `changes` are merged into it, and other values replace. An `app:`
   * type has no sample, so `changes` is its payload.
   */
  deliver(type: TypePattern, changes?: object, headers?: Record<string, string>): Promise<TestAnswer>;
  /** Signs and delivers exactly this body. */
  deliverRaw(source: string, body: string | Buffer, headers?: Record<string, string>): Promise<TestAnswer>;
  /** As your app's `inbox.emit()`, but `key` defaults to a fresh one. */
  emit<Type extends AppType>(type: Type, payload: AppPayload<Type>, options?: EmitOptions): Promise<TestAnswer>;
  /** Waits until no job is running or can start. Returns every job so far, oldest event first. */
  drain(): Promise<TestJob[]>;
  /** Ends the retry delays, pauses, timers and group timeouts that are running, and lifts rate limits for the next `drain()`. */
  skipWaits(): Promise<void>;
  /** As the command, so by default it takes dead jobs. Returns how many will run again. */
  replay(filter?: TestFilter): Promise<number>;
  /** As the command. Returns how many it erased, and throws if it had to leave any. */
  erase(filter: TestFilter): Promise<number>;
  /** For looking at the tables that handlers wrote. */
  db: Db;
  stop(): Promise<void>;
}
