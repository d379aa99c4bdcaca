import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';
import { toStored } from '../db/text.js';
import { type EventRow, type StoredEvent, toEvent } from '../events/stored-event.js';
import type { Subscriber } from './queue.js';

/** The oldest due jobs that have no serial key yet. No such job is due before `fromDueAt`, unless it was requeued. */
export async function readJobsWithoutKey(
  sql: Sql,
  { id, pattern }: Subscriber,
  fromDueAt: string,
  maxJobs: number,
  maxBytes: number,
): Promise<{ event: StoredEvent; attempts: number }[]> {
  const { rows } = await sql.query<EventRow & { attempts: number }>(
    `select * from ${fn.read_jobs_without_key}($1, $2, $3, $4, $5)`,
    [id, pattern, fromDueAt, maxJobs, maxBytes],
  );
  return rows.map((row) => ({ event: toEvent(sql.keyring, row), attempts: row.attempts }));
}

export async function keyJobs(
  sql: Sql,
  handler: string,
  keys: { eventId: string; key: string | null }[],
): Promise<void> {
  await sql.query(`select ${fn.key_jobs}($1, $2, $3)`, [
    handler,
    keys.map(({ eventId }) => eventId),
    keys.map(({ key }) => (key === null ? null : toStored(key))),
  ]);
}
