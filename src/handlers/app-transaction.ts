import { UserError } from '../runtime/user-error.js';
import type { Sql } from '../store/db/database.js';
import type { Keyring } from '../store/encryption/keyring.js';

/** Your app's transaction, for `inbox.emit`, `inbox.schedule` and `inbox.unschedule`. A pg client has this shape. */
export interface EmitDb {
  /** Sends one statement in the transaction. `values` are the values of `$1`, `$2` and so on. */
  query(text: string, values: unknown[]): Promise<{ rows: unknown[] }>;
}

/** Marks `ctx.pg`, the one pool whose queries all go to a single transaction. Every copy of this package knows the symbol. */
export const IS_ONE_TRANSACTION = Symbol.for('webhook-inbox.isOneTransaction');

const WAYS = "docs/guides/orms.md shows how to pass each ORM's transaction.";

/** The `db` of one of those methods. It throws if the change would not commit and roll back with the caller's transaction. */
export function toAppTransaction(method: string, db: EmitDb, keyring: Keyring): Sql {
  if (typeof db?.query !== 'function')
    throw new UserError(`The db of ${method}() must be a pg client, or an object with query(text, values). ${WAYS}`);
  if ('idleCount' in db && !(IS_ONE_TRANSACTION in db)) {
    throw new UserError(
      `The db of ${method}() is a pool, so the change would stay when your transaction rolls back. ` +
        `Pass the client on which you began the transaction. ${WAYS}`,
    );
  }
  async function query(text: string, values: unknown[]) {
    const result = await db.query(text, values);
    if (Array.isArray(result?.rows)) return result;
    throw new UserError(
      `The query() of ${method}()'s db must resolve to { rows }. Roll back your transaction. ${WAYS}`,
    );
  }
  return { query, keyring } as Sql;
}
