import { UserError } from '../runtime/user-error.js';
import type { AppPayload, AppType } from '../sources/event-types.js';
import type { Sql } from '../store/db/database.js';
import { Keyring, type KeySettings } from '../store/encryption/keyring.js';
import { emitEvent } from '../store/events/emitted.js';
import { scheduleEvent, unscheduleEvent } from '../store/events/timers.js';
import { type EmitDb, toAppTransaction } from './app-transaction.js';
import type { EmitOptions, ScheduleOptions } from './workflow-options.js';

/**
 * How your app makes events for your handlers. By default each call commits at once. With `db`, it commits together with
 * your own transaction, and `start()` is not needed. `db` is the pg client on which you began that transaction, not a pool.
 */
export interface AppCalls {
  /**
   * Stores an event for your handlers. With `db`, the event commits together with your own transaction.
   *
   * @example
   * await inbox.emit('app:loan.opened', { loanId }, { key: loanId, db: client });
   */
  emit<Type extends AppType>(
    type: Type,
    payload: AppPayload<Type>,
    options: EmitOptions & { key: string | number; db?: EmitDb },
  ): Promise<{ status: 'accepted' | 'duplicate'; eventId: string }>;
  /**
   * Sets the one timer for this type and key. `replaced` says whether an earlier timer was not yet due, and so never runs.
   *
   * @example
   * await inbox.schedule('app:loan.chase', { loanId }, { key: loanId, delayMs: 48 * 3_600_000, db: client });
   */
  schedule<Type extends AppType>(
    type: Type,
    payload: AppPayload<Type>,
    options: ScheduleOptions & { db?: EmitDb },
  ): Promise<{ eventId: string; replaced: boolean }>;
  /**
   * Calls off the timer for this type and key. `removed` is false if there is no such timer, or if it is already due.
   *
   * @example
   * await inbox.unschedule('app:loan.chase', loanId, { db: client });
   */
  unschedule(type: AppType, key: string | number, options?: { db?: EmitDb }): Promise<{ removed: boolean }>;
}

/** `ownSql` gives the inbox's own connections, if it is running. */
export function createAppCalls(
  ownSql: () => Sql | undefined,
  settings: KeySettings & { maxBodyBytes: number },
): AppCalls {
  const maxBytes = settings.maxBodyBytes;
  const keyring = new Keyring(settings);
  function sqlFor(method: string, db: EmitDb | undefined): Sql {
    const sql = db === undefined ? ownSql() : toAppTransaction(method, db, keyring);
    if (!sql) throw new UserError(`The inbox is not running. Call ${method}() after start(), or give it a db.`);
    return sql;
  }
  return {
    async emit(type, payload, options) {
      const { status, eventId } = await emitEvent(sqlFor('emit', options?.db), { ...options, type, payload }, maxBytes);
      return { status: status === 'accepted' ? status : 'duplicate', eventId: eventId as string };
    },
    schedule: async (type, payload, options) =>
      scheduleEvent(sqlFor('schedule', options?.db), { ...options, type, payload }, maxBytes),
    unschedule: async (type, key, options) => unscheduleEvent(sqlFor('unschedule', options?.db), { type, key }),
  };
}
