import { performance } from 'node:perf_hooks';
import type pg from 'pg';
import { createMutex, within } from '../../runtime/async.js';
import { codeOf, type Sql } from '../../store/db/database.js';
import { queryBetween } from '../../store/db/pipeline.js';
import { isOutOfConnections } from '../../store/db/pool.js';
import type { Completion } from '../../store/jobs/finish.js';
import type { Lease } from '../../store/jobs/queue.js';
import {
  beginFor,
  COMMIT,
  commitWith,
  END_OF_HANDLER,
  endTransactionsOf,
  ROLLBACK,
} from '../../store/jobs/transaction.js';
import type { Connections } from './connections.js';
import { controlOf, refusalOf } from './statements.js';

const ROLLBACK_MS = 2_000;
const READ_ONLY = '25006';
const DEADLOCK = '40P01';

export const ENDED = new Error('This attempt has ended, so its db, pg and emit can no longer be used.');

/** The answer to a query that comes too late. Ignoring it does not end the process. */
export function refused(): Promise<never> {
  const answer = Promise.reject(ENDED);
  answer.catch(() => {});
  return answer;
}

function explained(error: unknown): unknown {
  if (codeOf(error) !== '42601' || (error as pg.DatabaseError).routine !== 'exec_parse_message') return error;
  return new Error('A query holds one statement, since a handler must not commit among several. Send them one by one.');
}

/**
 * The transaction behind `ctx.db`. Only the job's completion can commit it. Each query uses the extended protocol, in
 * which Postgres takes a single statement. So a query's first words show whether it would end the transaction.
 */
export class JobTransaction {
  /** When the query whose answer is awaited was sent. */
  querySentAt: number | undefined;
  connection: 'unwanted' | 'awaited' | 'refused' | 'had' = 'unwanted';
  /** The server has answered its first query. */
  hasBegun = false;
  /** Postgres ended one of its statements to break a deadlock. An ORM may wrap that error beyond recognition. */
  hadDeadlock = false;
  readonly #lease: Lease;
  readonly #connections: Connections;
  readonly #other: Sql;
  #client: pg.PoolClient | undefined;
  // Queries take turns, so that none is sent after one that failed.
  readonly #mutex = createMutex();
  #unfinished = 0;
  #ended = false;
  /** As in Postgres, only a rollback to a savepoint works after a failure, and that clears it. */
  #failure: { error: unknown } | undefined;

  /** `other` is a way to the server that does not depend on this transaction's connection. */
  constructor(lease: Lease, connections: Connections, other: Sql) {
    this.#lease = lease;
    this.#connections = connections;
    this.#other = other;
  }

  query(query: pg.QueryConfig): Promise<pg.QueryResult> {
    this.#unfinished++;
    return this.#mutex(async () => {
      try {
        const control = controlOf(query.text);
        if (control && control !== 'recover') throw refusalOf(control);
        if (this.#failure && !control && !this.#ended) throw this.#failure.error;
        const result = await this.#send([], query);
        this.#failure = undefined;
        return result;
      } catch (thrown) {
        const error = explained(thrown);
        this.#failure ??= { error };
        throw error;
      } finally {
        this.#unfinished--;
      }
    });
  }

  async #send(before: string[], query: pg.QueryConfig | string, after: string[] = []): Promise<pg.QueryResult> {
    const statements =
      this.#client || this.#connections.beginsTransactions ? before : [...beginFor(this.#lease), ...before];
    const client = this.#client ?? (await this.#connect());
    if (this.#ended) throw ENDED;
    this.querySentAt = performance.now();
    try {
      return await (typeof query === 'string'
        ? client.query([...statements, query].join('; '))
        : queryBetween(client, statements, query, after));
    } catch (error) {
      this.hadDeadlock ||= codeOf(error) === DEADLOCK;
      throw error;
    } finally {
      this.querySentAt = undefined;
      this.hasBegun = true;
    }
  }

  async #connect(): Promise<pg.PoolClient> {
    if (this.#ended) throw ENDED;
    const { handler } = this.#lease;
    this.connection = 'awaited';
    const client = await this.#connections
      .take(handler, beginFor(this.#lease), () => !this.#ended)
      .catch((error) => {
        this.connection = isOutOfConnections(error) ? 'refused' : 'unwanted';
        throw error;
      });
    this.connection = 'had';
    if (this.#ended) this.#connections.giveBack(handler, client, this.#connections.beginsTransactions);
    else this.#client = client;
    return client;
  }

  /** Throws if what the handler did cannot be committed. Returns the transaction, for the inbox's own statements. */
  endHandler(): Sql {
    if (this.#failure) throw this.#failure.error;
    if (this.#unfinished > 0)
      throw new Error('The handler returned while one of its queries was still running. Await every db.query().');
    const query = (text: string, values: unknown[]) => this.#send(END_OF_HANDLER, { text, values });
    return { query, keyring: this.#other.keyring } as Sql;
  }

  /** After `endHandler`: commits together with the jobs' completion, or throws. */
  async commit(jobs: Completion[]): Promise<void> {
    await this.#send([], commitWith(jobs));
    this.#release(false);
  }

  /** In place of `commit`, for a statement that completes the jobs itself. The commit goes in the same round trip. */
  lastStatement(): Sql {
    const query = async (text: string, values: unknown[]) => {
      const result = await this.#send(END_OF_HANDLER, { text, values }, COMMIT);
      this.#release(false);
      return result;
    };
    return { query, keyring: this.#other.keyring } as Sql;
  }

  /** Rolls back, and stops a query that is still running. */
  async abandon(): Promise<void> {
    this.#ended = true;
    const client = this.#client;
    if (!client) return;
    // After a failover this connection may lead to a standby, so it is not reused.
    const readOnly = codeOf(this.#failure?.error) === READ_ONLY;
    const isIdle = this.querySentAt === undefined;
    const rolledBack = isIdle && (await within(ROLLBACK_MS, client.query(ROLLBACK)).catch(() => false));
    this.#release(!rolledBack || readOnly);
    // If this fails too the server is away, and the transaction can only end with its connection.
    if (!rolledBack) await endTransactionsOf(this.#other, [this.#lease]).catch(() => {});
  }

  #release(broken: boolean): void {
    if (this.#client) this.#connections.giveBack(this.#lease.handler, this.#client, broken);
    this.#client = undefined;
    this.#ended = true;
  }
}
