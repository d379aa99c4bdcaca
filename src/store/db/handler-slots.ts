import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { createMutex, within } from '../../runtime/async.js';

const FIRST_PAUSE_MS = 2;
const LONGEST_PAUSE_MS = 100;
// The handlers' pool has no query timeout, and one silent connection must not hold up every waiting job.
const ANSWER_MS = 15_000;

/**
 * A pooler such as PgBouncer gives all replicas the same few server connections, and a handler's transaction keeps one
 * until it ends. So each such transaction must hold one of `count` slots, and the other connections stay free for intake.
 * A slot is an advisory lock. The limit therefore holds for any number of replicas, and a slot ends with its transaction.
 */
export class HandlerSlots {
  readonly #pool: pg.Pool;
  readonly #count: number;
  readonly #inTurn = createMutex();
  #waiting = 0;

  constructor(pool: pg.Pool, count: number) {
    this.#pool = pool;
    this.#count = count;
  }

  /**
   * Returns a connection on which the statements in `begin` have started a transaction that holds a slot.
   * While no slot is free, it waits without a connection. It stops waiting when `throwIfUnwanted` throws.
   *
   * `isFirst` says that the handler has no other connection in this process. Only such a handler may take the slots
   * beyond one process's share, so one slow handler cannot keep every other handler waiting.
   */
  async begin(begin: string[], isFirst: boolean, throwIfUnwanted: () => void): Promise<pg.PoolClient> {
    const slots = isFirst ? this.#count : Math.min(this.#count, this.#pool.options.max);
    const waitForSlot = async () => {
      for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(pauseMs * 2, LONGEST_PAUSE_MS)) {
        throwIfUnwanted();
        const client = await this.#tryToBegin(begin, slots);
        if (client) return client;
        await sleep(pauseMs);
      }
    };
    if (isFirst) return waitForSlot();
    // A new job queues behind waiting jobs. Otherwise one replica would retake each slot that it frees, and starve the others.
    const atOnce = this.#waiting === 0 && (await this.#tryToBegin(begin, slots));
    if (atOnce) return atOnce;
    this.#waiting++;
    return this.#inTurn(waitForSlot).finally(() => this.#waiting--);
  }

  async #tryToBegin(begin: string[], slots: number): Promise<pg.PoolClient | undefined> {
    const client = await this.#pool.connect();
    let hasSlot = false;
    let answered = false;
    const ask = async () => {
      const takeSlot = `select from generate_series(1, ${slots}) slot
        where pg_try_advisory_xact_lock(hashtext('webhook_inbox.handler slot'), slot) limit 1`;
      // An error frees a transaction's locks at once, but its connection stays taken until the rollback. After a
      // savepoint, an error frees only the locks that were taken since.
      const statements = [...begin, takeSlot, 'savepoint webhook_inbox_slot'];
      const results = (await client.query(statements.join('; '))) as unknown as pg.QueryResult[];
      hasSlot = results.at(-2)?.rowCount === 1;
      if (!hasSlot) await client.query('rollback');
    };
    try {
      answered = await within(ANSWER_MS, ask());
      return answered && hasSlot ? client : undefined;
    } finally {
      if (!(answered && hasSlot)) client.release(!answered);
    }
  }
}
