import { EventEmitter } from 'node:events';
import pg from 'pg';
import { IS_ONE_TRANSACTION } from '../../handlers/app-transaction.js';
import { APP_TYPES } from '../../store/db/client.js';
import type { Savepoints } from './savepoints.js';

type Callback = (error: unknown, result?: unknown, done?: () => void) => void;

/** A handler's query, from any of the forms that pg takes. */
export function toQuery(given: string | pg.QueryConfig, values?: unknown): pg.QueryConfig {
  const query = typeof given === 'string' ? { text: given } : given;
  if (typeof query?.text !== 'string' || 'submit' in query)
    throw new TypeError("A query in a job's transaction needs its SQL as text. Cursors and streams cannot be used.");
  const { text, types, rowMode } = query as pg.QueryArrayConfig;
  return { text, values: (values as unknown[]) ?? query.values, types: types ?? APP_TYPES, rowMode } as pg.QueryConfig;
}

function answer<Result>(work: Promise<Result>, callback: unknown, done?: () => void): Promise<Result> | undefined {
  if (typeof callback !== 'function') return work;
  work.then((result) => callback(null, result, done), callback as Callback);
  return undefined;
}

/** A connection as an ORM sees it. Its queries go to the job's transaction. */
class JobClient extends EventEmitter {
  readonly escapeIdentifier = pg.escapeIdentifier;
  readonly escapeLiteral = pg.escapeLiteral;
  readonly #savepoints: Savepoints;

  constructor(savepoints: Savepoints) {
    super();
    this.#savepoints = savepoints;
  }

  query(given: string | pg.QueryConfig, values?: unknown, callback?: unknown) {
    const hasValues = typeof values !== 'function';
    const work = (async () => this.#savepoints.query(this, toQuery(given, hasValues ? values : undefined)))();
    // The refusal of a late query that nobody awaits must not end the host's process.
    work.catch(() => {});
    return answer(work, hasValues ? callback : values);
  }

  connect(callback?: unknown) {
    return answer(Promise.resolve(this), callback);
  }

  release = (): void => this.#savepoints.release(this);

  end(callback?: unknown) {
    // Not through `release`, which the pool of another copy of pg replaces with its own.
    return answer(Promise.resolve(this.#savepoints.release(this)), callback);
  }
}

/** `ctx.pg`. It is a real `pg.Pool` because Prisma and Drizzle check for one. */
export class JobPool extends pg.Pool {
  readonly [IS_ONE_TRANSACTION] = true;
  #own: JobClient | undefined;
  /**
   * An ORM with another copy of pg mistakes this pool for pool options, and makes a pool of its own from them. This
   * field makes that pool use the job's transaction too.
   */
  readonly Client: new () => JobClient;

  constructor(savepoints: Savepoints) {
    super();
    this.Client = JobClient.bind(null, savepoints);
  }

  // biome-ignore lint/suspicious/noExplicitAny: it stands for all of pg's overloads.
  override connect(callback?: any): any {
    const client = new this.Client();
    return answer(Promise.resolve(client), callback, client.release);
  }

  // biome-ignore lint/suspicious/noExplicitAny: as above.
  override query(given: any, values?: any, callback?: any): any {
    this.#own ??= new this.Client();
    return this.#own.query(given, values, callback);
  }

  /** An ORM may end its pool when it is done, but the transaction goes on. */
  // biome-ignore lint/suspicious/noExplicitAny: as above.
  override end(callback?: any): any {
    return answer(Promise.resolve(), callback);
  }
}
