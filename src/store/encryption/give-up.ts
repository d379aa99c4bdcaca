// Removes what only a lost encryption key could read.
import { randomUUID } from 'node:crypto';
import { fn } from '../../generated/sql.js';
import type { Pool, Sql } from '../db/database.js';
import { cancelJobs } from '../jobs/cancel.js';
import { withAdminLock } from '../jobs/replay.js';
import { recordStep } from '../reports/audit.js';
import { keyOfText } from './columns.js';
import { markForOlderBuilds } from './stored-keys.js';

const EVENTS_PER_STEP = 1_000;

// Without its hashes, an event matches no repeat. So a delivery that is sent again is held as a conflict, and an operator
// can release it. As a duplicate, it would be lost a second time.
const NO_EVENT_HASHES = `body_hash = '', content_hash = null, encrypted_with = null`;
const NO_HELD_HASHES = 'body_hash = int8send(id), content_hash = null, encrypted_with = null';

/** How many events would lose their body, and how many unfinished or dead jobs those events have. */
export async function countLosses(sql: Sql, keyId: string): Promise<{ events: number; jobs: number }> {
  const { rows } = await sql.query(
    `select (select count(*) from webhook_inbox.events where encrypted_with = $1 and erased_by is null)::int as events,
       (select count(*) from webhook_inbox.jobs join webhook_inbox.events on id = event_id where encrypted_with = $1)::int as jobs`,
    [keyId],
  );
  return rows[0];
}

/** Returns the ids of the events whose bodies it removed. */
async function giveUpEvents(sql: Sql, keyId: string, afterId: string): Promise<string[]> {
  const { rows } = await sql.query(
    'select id from webhook_inbox.events where id > $2 and encrypted_with = $1 and erased_by is null order by id limit $3',
    [keyId, afterId, EVENTS_PER_STEP],
  );
  const ids = rows.map(({ id }) => id);
  const jobs = await sql.query(`select id, handler from unnest($1::bigint[]) id, ${fn.jobs_of}(id)`, [ids]);
  await cancelJobs(sql, jobs.rows);
  // The id of an event's content would make a repeat a duplicate, whatever the event's own hashes say.
  await sql.query(
    `delete from webhook_inbox.catch_up_ids where hash = any (array(
       select webhook_inbox.hash_key('content ' || source || ':' || encode(content_hash, 'hex')) from webhook_inbox.events where id = any ($1)))`,
    [ids],
  );
  await sql.query(
    `update webhook_inbox.events set body = null, headers = null, erased_by = 'lost_key', ${NO_EVENT_HASHES}
     where id = any ($1) and erased_by is null`,
    [ids],
  );
  return ids;
}

async function giveUpTheRest(sql: Sql, keyId: string): Promise<void> {
  const isLost = (column: string) => `${keyOfText(column)} = $1`;
  const statements = [
    `update webhook_inbox.held set body = null, issues = null, headers = null, ${NO_HELD_HASHES}
     where encrypted_with = $1 and body is not null`,
    `update webhook_inbox.held set issues = '[]' where ${isLost('issues::text')}`,
    'delete from webhook_inbox.unverified where encrypted_with = $1',
    `update webhook_inbox.attempts set message = null where ${isLost('message')}`,
    // These deliveries' bodies are under another key, so the indexer can write their refs again.
    `with removed as (
       delete from webhook_inbox.refs where id in (select id from webhook_inbox.refs where ${isLost('sent')}) returning id)
     insert into webhook_inbox.unindexed select distinct id from removed on conflict do nothing`,
    'delete from webhook_inbox.encryption_keys where id = $1',
  ];
  for (const statement of statements) await sql.query(statement, [keyId]);
  // The hashing key has gone with the last key that was used.
  const others = await sql.query('select from webhook_inbox.encryption_keys where is_used');
  if (others.rowCount) return;
  await sql.query(`update webhook_inbox.events set ${NO_EVENT_HASHES} where encrypted_with is not null`);
  await sql.query(`update webhook_inbox.held set ${NO_HELD_HASHES} where encrypted_with is not null`);
  await markForOlderBuilds(sql);
}

/** The key's own row goes last. So after a run that was stopped, a start still names this command. */
export async function giveUpKey(
  pool: Pool,
  keyId: string,
  actor: string,
  onProgress: (count: number) => void,
): Promise<number> {
  const action = { actionId: randomUUID(), actor, action: 'encrypt', filter: { giveUp: keyId } };
  let count = 0;
  for (let afterId: string | undefined = '0'; afterId; ) {
    const step: string = afterId;
    const ids: string[] = await withAdminLock(pool, async (sql) => {
      const subjectIds = await giveUpEvents(sql, keyId, step);
      const finished = subjectIds.length === 0;
      if (finished) await giveUpTheRest(sql, keyId);
      await recordStep(sql, { ...action, step }, { answer: {}, count: subjectIds.length, subjectIds, finished });
      return subjectIds;
    });
    afterId = ids.at(-1);
    count += ids.length;
    onProgress(count);
  }
  return count;
}
