import { setTimeout as sleep } from 'node:timers/promises';
import { fn } from '../../generated/sql.js';
import { UserError } from '../../runtime/user-error.js';
import { gaveWay, type Sql } from '../db/database.js';
import { readHashingKey } from '../encryption/stored-keys.js';
import { type Delivery, describeDeliveries } from './deliveries.js';

const LOCK_WAIT = '50ms';
const PATIENCE_MS = 5_000;
const LONGEST_PAUSE_MS = 500;

/**
 * Sends one call of the user's app to `accept` or `move_timers`, and returns the answer as JSON text. The answer is text,
 * because `sql` may be a client of the user's, with type parsers of its own.
 */
export async function callFromApp(sql: Sql, routine: 'accept' | 'move_timers', delivery: Delivery): Promise<string> {
  const send = async (call: string) =>
    (await sql.query(`select ${call}::text as answer`, describeDeliveries(sql, [delivery]))).rows[0].answer;
  // The app's own connection may belong to an app that has not started the inbox, and so has not installed this build's
  // functions.
  if (!('idleCount' in sql)) {
    await readHashingKey(sql);
    const { current, hashingKey } = sql.keyring;
    if (current && !hashingKey)
      throw new UserError(
        `The inbox does not know the encryption key ${current.id}. Start the inbox with that key first.`,
      );
    return send(`webhook_inbox.call_from_app('${routine}', $1::text::jsonb, $2)`);
  }

  // The inbox's own pool also commits deliveries. An open transaction can lock a timer, a join or a dedupe key for long,
  // so a call must wait for that lock without a connection.
  const giveUpAt = Date.now() + PATIENCE_MS;
  for (let pauseMs = 50; ; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
    try {
      return await send(`${fn[routine]}($1, $2, lock_wait => '${LOCK_WAIT}')`);
    } catch (error) {
      if (!gaveWay(error) || Date.now() > giveUpAt) throw error;
    }
    await sleep(pauseMs);
  }
}
