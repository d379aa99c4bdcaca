import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import type { Keyring } from '../encryption/keyring.js';
import type { HandlerSlots } from './handler-slots.js';
import { ServerClient } from './server-client.js';

/** A way to the database, with the keys that encrypt what goes through it. */
export type Sql = Pick<Pool, 'query' | 'keyring'>;

export type Pool = pg.Pool & { readonly keyring: Keyring };

/** One pool for each duty, so that no duty can starve another. In embedded mode they are all the same. */
export interface Database {
  embedded: boolean;
  intake: Pool;
  leases: Pool;
  /** Claims, completions and sweeps. */
  queue: Pool;
  admin: Pool;
  handlers: Pool;
  /** Set behind a pooler, where every job's transaction must begin through it. */
  handlerSlots?: HandlerSlots | undefined;
  close(): Promise<void>;
}

export const LOCK_PAUSE_MS = 800;
const DEFAULT_SILENCE_SECONDS = 30;
// With a shorter limit, a busy process could lose a transaction that is going well.
const MIN_SILENCE_SECONDS = 3;
const silenceLimits = new WeakMap<pg.Pool, number>();

/** Sets how long a transaction on these pools may wait for this process. */
export function limitSilence({ intake, leases, queue, admin, handlers }: Database, seconds: number): void {
  for (const pool of [intake, leases, queue, admin, handlers])
    silenceLimits.set(pool, Math.max(seconds, MIN_SILENCE_SECONDS));
}

/**
 * A frozen process never ends its transaction, and others would wait for its locks for ever. So the server ends the
 * transaction when the process sends no next statement, or stops reading an answer.
 */
function beginOn(pool: pg.Pool): string {
  const ms = (silenceLimits.get(pool) ?? DEFAULT_SILENCE_SECONDS) * 1000;
  return `begin; set local idle_in_transaction_session_timeout = ${ms}; set local tcp_user_timeout = ${ms}`;
}

export async function inTransaction<Result>(pool: Pool, work: (sql: Sql) => Promise<Result>): Promise<Result> {
  const client = await pool.connect();
  try {
    // The embedded database has only one session, which must not be ended.
    await client.query(client instanceof ServerClient ? beginOn(pool) : 'begin');
    const result = await work({ query: client.query.bind(client), keyring: pool.keyring });
    const { command } = await client.query('commit');
    if (command !== 'COMMIT') throw new Error('A statement failed, so the transaction was rolled back.');
    client.release();
    return result;
  } catch (error) {
    // Closing the connection rolls back, and cannot hang as a ROLLBACK on a silent one would.
    client.release(true);
    throw error;
  }
}

/** Like `inTransaction`, but one at a time across replicas for each `name`. */
export function exclusively<Result>(pool: Pool, name: string, work: (sql: Sql) => Promise<Result>): Promise<Result> {
  return inTransaction(pool, async (sql) => {
    await sql.query('select pg_advisory_xact_lock(hashtextextended($1, 0))', [`webhook_inbox.${name}`]);
    return work(sql);
  });
}

/** The SQLSTATE of an error that the server sent, or else nothing. */
export function codeOf(error: unknown): string {
  return (error instanceof pg.DatabaseError && error.code) || '';
}

/** No lock in time, or a deadlock. */
export const gaveWay = (error: unknown): boolean => ['55P03', '40P01'].includes(codeOf(error));

/** Repeats work that has a short `lock_timeout` until it gets its locks. The pauses let the queries behind it through. */
export async function whenLockIsFree<Result>(work: () => Promise<Result>, onWait: () => void): Promise<Result> {
  for (;;) {
    try {
      return await work();
    } catch (error) {
      if (!gaveWay(error)) throw error;
    }
    onWait();
    await sleep(LOCK_PAUSE_MS);
  }
}

/** Bad data, a broken constraint, a deadlock or a limit: errors that one row of a batch can cause. */
export function blamesARow(error: unknown): boolean {
  return /^(22|23|40|54|P0)/.test(codeOf(error));
}
