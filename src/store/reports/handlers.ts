import type { Sql } from '../db/database.js';

export interface HandlerRecord {
  /** Its identity in the tables, which a rename leaves as it is. */
  storedName: string;
  /** What users call it now. */
  name: string;
  otherNames: string[];
  replayable: boolean;
  hasSerialKey: boolean;
  /** Why its jobs would not run now. */
  waits: 'paused' | 'not running' | null;
  rateLimited: boolean;
}

/** SQL: the name that users see for the row `h` of `handlers`. */
export const SHOWN_NAME = 'coalesce(h.current_name, h.name)';

/** SQL: the jobs of the row `h` of `handlers` wait for its rate limit. */
export const RATE_LIMITED =
  'exists (select from webhook_inbox.rate_limits where handler = h.name and limited_until > now())';

export async function readHandlerRecords(sql: Sql): Promise<HandlerRecord[]> {
  const { rows } = await sql.query(
    `select h.name as "storedName", ${SHOWN_NAME} as name, other_names as "otherNames", replayable,
       has_serial_key as "hasSerialKey", ${RATE_LIMITED} as "rateLimited",
       case when not exists (select from webhook_inbox.subscriptions where handler = h.name and running_until > now())
         then 'not running' when paused_until > now() then 'paused' end as waits
     from webhook_inbox.handlers h order by 2`,
  );
  return rows;
}
