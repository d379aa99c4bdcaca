import { clearTimeout, setTimeout } from 'node:timers';
import type pg from 'pg';
import { controlOf, firstWords, refusalOf, settingsChangedBy } from './statements.js';

const SAVEPOINT = 'webhook_inbox_orm';
// A query outside an open transaction waits for that transaction. If the transaction's code awaits that query, both wait
// for ever. The only sign of this is that the transaction sends nothing.
const STUCK_MS = 5_000;
const OUTSIDE = {};

const stuck = () =>
  new Error(
    `A query waited for another transaction of the same job, which sent nothing for ${STUCK_MS / 1000} s. A job has one ` +
      "connection, so inside transaction(), make every query through that transaction's own handle.",
  );

/**
 * Turns the transactions of a job's ORM into savepoints. While one is open, all other queries of the job wait, since
 * its rollback would undo them too.
 */
export class Savepoints {
  readonly #send: (query: pg.QueryConfig) => Promise<pg.QueryResult>;
  /** The connection whose transaction is open. */
  #owner: object | undefined;
  #waiting: { resolve(): void; reject(error: Error): void }[] = [];
  /** The settings that the open transaction has changed, each with its earlier value. */
  readonly #earlierSettings = new Map<string, string | null>();
  #remembering: Promise<void> | undefined;
  #running = 0;
  #unfinished = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(send: (query: pg.QueryConfig) => Promise<pg.QueryResult>) {
    this.#send = send;
  }

  /** For `ctx.db`, which has no transactions of its own. */
  queryOutside(query: pg.QueryConfig): Promise<pg.QueryResult> {
    return this.#inTurn(OUTSIDE, () => this.#send(query));
  }

  query(connection: object, query: pg.QueryConfig): Promise<pg.QueryResult> {
    const control = controlOf(query.text);
    if (control === 'isolation') return Promise.reject(refusalOf(control));
    return this.#inTurn(connection, async () => {
      const isOpen = this.#owner === connection;
      if (control === 'begin' && !isOpen) return this.#begin(connection, firstWords(query.text).includes('only'));
      if (control === 'commit' && isOpen) return this.#commit();
      if (control === 'rollback' && isOpen) return this.#rollBack();
      // Postgres ignores these too, and ORMs send a rollback after a begin or commit that failed.
      if (control === 'begin' || control === 'rollback') return this.#send({ text: '' });
      const settings = isOpen ? settingsChangedBy(query) : [];
      // Both are queued at once, so that a later query of this transaction cannot come between them.
      if (settings.length > 0) this.#remembering = this.#remember(settings).catch(() => {});
      return this.#send(query);
    });
  }

  /** A connection that is given back in mid-transaction loses that transaction's writes. */
  release(connection: object): void {
    if (this.#owner === connection) this.query(connection, { text: 'rollback' }).catch(() => {});
  }

  throwIfOpen(): void {
    if (!this.#owner && this.#unfinished === 0) return;
    throw new Error('The handler returned while a query or transaction on ctx.pg was unfinished. Await every one.');
  }

  /** Wakes the waiting queries, which are then refused because the attempt has ended. */
  close(): void {
    this.#free();
  }

  async #inTurn(connection: object, work: () => Promise<pg.QueryResult>): Promise<pg.QueryResult> {
    this.#unfinished++;
    try {
      while (this.#owner && this.#owner !== connection) {
        await new Promise<void>((resolve, reject) => {
          if (this.#waiting.push({ resolve, reject }) === 1) this.#watch();
        });
      }
      this.#running++;
      return await work().finally(() => {
        this.#running--;
        this.#watch();
      });
    } finally {
      this.#unfinished--;
    }
  }

  #watch(): void {
    clearTimeout(this.#timer);
    if (this.#waiting.length === 0) return;
    this.#timer = setTimeout(() => {
      if (this.#running === 0) for (const { reject } of this.#waiting.splice(0)) reject(stuck());
    }, STUCK_MS);
  }

  #free(): void {
    this.#owner = undefined;
    this.#earlierSettings.clear();
    clearTimeout(this.#timer);
    for (const { resolve } of this.#waiting.splice(0)) resolve();
  }

  async #begin(connection: object, readOnly: boolean): Promise<pg.QueryResult> {
    this.#owner = connection;
    try {
      const begun = this.#send({ text: `savepoint ${SAVEPOINT}` });
      // The mode ends with the savepoint.
      await Promise.all([begun, readOnly && this.#send({ text: 'set transaction read only' })]);
      return { ...(await begun), command: 'BEGIN' };
    } catch (error) {
      this.#free();
      throw error;
    }
  }

  async #remember(settings: string[]): Promise<void> {
    const text = 'select name, current_setting(name, true) as value from unnest($1::text[]) name';
    const { rows } = await this.#send({ text, values: [settings] });
    for (const { name, value } of rows) if (!this.#earlierSettings.has(name)) this.#earlierSettings.set(name, value);
  }

  /** `SET LOCAL` ends with a real transaction, but outlives a savepoint. The last change is undone first. */
  async #restoreSettings(): Promise<void> {
    const earlier = [...this.#earlierSettings].reverse();
    await this.#send({
      text: 'select set_config(name, value, true) from unnest($1::text[], $2::text[]) as earlier (name, value)',
      values: [earlier.map(([name]) => name), earlier.map(([, value]) => value)],
    });
  }

  async #commit(): Promise<pg.QueryResult> {
    try {
      await this.#remembering;
      if (this.#earlierSettings.size > 0) await this.#restoreSettings();
      const result = await this.#send({ text: `release ${SAVEPOINT}` });
      this.#free();
      return { ...result, command: 'COMMIT' };
    } catch (error) {
      await this.#rollBack().catch(() => {});
      throw error;
    }
  }

  async #rollBack(): Promise<pg.QueryResult> {
    const texts = [`rollback to ${SAVEPOINT}`, `release ${SAVEPOINT}`];
    const [result] = await Promise.all(texts.map((text) => this.#send({ text }))).finally(() => this.#free());
    return result as pg.QueryResult;
  }
}
