import pg from 'pg';
import { query } from '../test/support/postgres.js';
import { HOLE, portalOfSize } from './bodies.js';
import { withServer } from './contenders.js';

const MONTH_MS = 30 * 86_400_000;

/** Writes the rows first and the indexes afterwards, which is several times quicker. */
async function fillTable(url, name, columnsAndRows) {
  const table = `webhook_inbox.${name}`;
  const client = new pg.Client(url);
  await client.connect();
  try {
    const { rows: indexes } = await client.query(
      `select
         case when conname is null then 'drop index ' || indexrelid::regclass
           else format('alter table %s drop constraint %I', indrelid::regclass, conname) end as drop,
         case when conname is null then pg_get_indexdef(indexrelid)
           else format('alter table %s add constraint %I %s', indrelid::regclass, conname, pg_get_constraintdef(c.oid))
         end as create
       from pg_index left join pg_constraint c on conindid = indexrelid and conrelid = indrelid
       where indrelid = $1::regclass`,
      [table],
    );
    // Under `wal_level = minimal`, a transaction writes no WAL for a table that it has truncated.
    await client.query(
      [
        `set maintenance_work_mem = '1GB'`,
        `truncate ${table}`,
        ...indexes.map((index) => index.drop),
        `insert into ${table} ${columnsAndRows}`,
        ...indexes.map((index) => index.create),
      ].join(';'),
    );
    await client.query(`vacuum (freeze, analyze) ${table}`);
  } finally {
    await client.end();
  }
}

/** The settings of a server on which `fillHistory` is quickest. They do not change what intake or a job writes. */
export const QUICK_TO_FILL = { wal_level: 'minimal', max_wal_senders: 0 };

/**
 * Writes a month of history into an empty database: `count` events of about `bytes`, each with a job of the handler
 * "first". Each event has an id and a file name as refs, and a quarter share one name. One event in 100,000 has a rare
 * type. With `deadEvery`, one job in so many is dead.
 */
export async function fillHistory(database, { count, bytes = 1_000, deadEvery }) {
  // The inbox's first start makes the tables.
  await withServer(database, {}, async () => {});
  const template = bytes > 150 ? portalOfSize(bytes) : JSON.stringify({ eventId: HOLE, status: 'Processed' });
  const [head, tail] = template.split(HOLE).map(pg.escapeLiteral);
  // Every value follows from `n`, so the tables can be filled at the same time. `offset 0` computes each value once.
  const history = `(
    select n, ${Date.now() - MONTH_MS}000000 + n * ${Math.floor(MONTH_MS / (count + 1))}000000 + n % 1000000 as id,
      case when n % 100000 = 1 then 'portal:generation' else 'portal:extraction' end as type,
      ${deadEvery ? `n % ${deadEvery} = 0` : 'false'} as is_dead, md5(n::text) as key
    from (select generate_series(1, ${count}::bigint) as n) numbers offset 0) history`;
  const tables = {
    events: `(id, key_hash, size, source, type, dedupe_key, body_hash, body, indexed)
      select id, key::uuid, length(body), 'portal', type, key, sha256(body), body, true
      from (select *, convert_to(${head} || key || ${tail}, 'UTF8') as body from ${history} offset 0) bodies`,
    refs: `(id, document, folded)
      select id, 1, unnest(array[key, case when n % 4 = 0 then 'common.pdf' else 'doc-' || n || '.pdf' end]) from ${history}`,
    done_jobs: `(event_id, handler, type, attempts, duration_ms) select id, 'first', type, 1, 0 from ${history} where not is_dead`,
  };
  await Promise.all(Object.entries(tables).map(([name, rows]) => fillTable(database.url, name, rows)));
  if (deadEvery) {
    await query(
      database.url,
      `with dead as (
         insert into webhook_inbox.jobs (event_id, handler, type, state, attempts, error)
         select id, 'first', type, 'dead', 16, 'Error at first.ts:' || n % 7 from ${history} where is_dead
         returning event_id, error
       )
       insert into webhook_inbox.attempts (event_id, handler, attempt, outcome, error, message)
       select event_id, 'first', 16, 'dead', error, 'A made-up failure.' from dead`,
    );
  }
  await settle(database);
}

/** Does now what the server would otherwise do in the background, during a measurement. */
export async function settle({ url }) {
  await query(url, 'vacuum analyze');
  await query(url, 'checkpoint');
}
