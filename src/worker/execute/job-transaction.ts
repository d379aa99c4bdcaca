import type pg from 'pg';
import { createMutex, within } from '../../runtime/async.js';
import type { Sql } from '../../store/db/database.js';
import type { JobResult, Lease } from '../../store/jobs/queue.js';
import { beginFor, commitWith, endTransactionsOf } from '../../store/jobs/transaction.js';
import type { Connections } from './connections.js';

const ROLLBACK_MS = 2_000;
const READ_ONLY = '25006';
const ENDED = new Error('This attempt has ended, so its db can no longer be used.');

/** The answer to a query that comes too late. Ignoring it does not end the process. */
export function refused(): Promise<never> {
  const answer = Promise.reject(ENDED);
  answer.catch(() => {});
  return answer;
}

/** What stands behind `ctx.db`: one transaction, which only the job's completion can commit. */
export class JobTransaction {
  readonly #lease: Lease;
  readonly #connections: Connections;
  readonly #other: Sql;
  #client: pg.PoolClient | undefined;
  // Queries take turns, so that none is sent before the state that the last one left is known.
  readonly #mutex = createMutex();
  #unfinished = 0;
  #refusal: Error | undefined;
  #failure: { error: unknown } | undefined;

  /** `other` is a way to the server that does not depend on this transaction's connection. */
  constructor(lease: Lease, connections: Connections, other: Sql) {
    this.#lease = lease;
    this.#connections = connections;
    this.#other = other;
  }

  query(text: string, values?: readonly unknown[]): Promise<pg.QueryResult> {
    this.#unfinished++;
    return this.#mutex(() => this.#run(text, values));
  }

  async #run(text: string, values?: readonly unknown[]): Promise<pg.QueryResult> {
    try {
      const client = this.#client ?? (await this.#begin());
      if (this.#refusal) throw this.#refusal;
      const wasAborted = client.getTransactionStatus() === 'E';
      const result = await client.query(text, values as unknown[]);
      if (this.#noticeEnd(client)) throw this.#refusal;
      // Only a rollback to a savepoint succeeds in an aborted transaction.
      if (wasAborted) this.#failure = undefined;
      return result;
    } catch (error) {
      this.#failure ??= { error };
      const client = this.#client;
      if (client && !this.#refusal) {
        // pg reports an error before it learns the transaction's state. An empty query waits for that.
        await client.query('').catch(() => {});
        this.#noticeEnd(client);
      }
      throw error;
    } finally {
      this.#unfinished--;
    }
  }

  async #begin(): Promise<pg.PoolClient> {
    if (this.#refusal) throw this.#refusal;
    const { handler } = this.#lease;
    const client = await this.#connections.take(handler, () => !this.#refusal);
    if (this.#refusal) {
      this.#connections.giveBack(handler, client, false);
      throw this.#refusal;
    }
    this.#client = client;
    await client.query(beginFor(this.#lease));
    return client;
  }

  /** Outside the transaction, each further statement would commit by itself. */
  #noticeEnd(client: pg.PoolClient): boolean {
    if (client.getTransactionStatus() !== 'I') return false;
    this.#refusal ??= new Error(
      'The handler ended its own transaction. Leave commit and rollback to the inbox, or use a savepoint.',
    );
    return true;
  }

  /** DeliveryWriter the writes and the ending together, or throws. */
  async commit(ending: JobResult): Promise<void> {
    if (this.#failure) throw this.#failure.error;
    if (this.#unfinished > 0 || !this.#client) {
      throw new Error('The handler returned while one of its queries was still running. Await every db.query().');
    }
    this.#refusal = ENDED;
    this.#unfinished++;
    await this.#client.query(commitWith(ending)).finally(() => this.#unfinished--);
    this.#release(false);
  }

  /** Rolls back, and stops a query that is still running. */
  async abandon(): Promise<void> {
    this.#refusal = ENDED;
    const client = this.#client;
    if (!client) return;
    // After a failover this connection may lead to a standby, so it is not reused.
    const readOnly = (this.#failure?.error as pg.DatabaseError | undefined)?.code === READ_ONLY;
    const rolledBack =
      this.#unfinished === 0 && (await within(ROLLBACK_MS, client.query('rollback')).catch(() => false));
    this.#release(!rolledBack || readOnly);
    // If this fails too the server is away, and the transaction can only end with its connection.
    if (!rolledBack) await endTransactionsOf(this.#other, [this.#lease]).catch(() => {});
  }

  #release(broken: boolean): void {
    if (this.#client) this.#connections.giveBack(this.#lease.handler, this.#client, broken);
    this.#client = undefined;
  }
}
