import { query } from '../test/support/postgres.js';
import { HOLE, portalOfSize } from './bodies.js';

/**
 * Writes a month of history straight into the tables: `count` events of 1 KB, each with a job of the handler "first".
 * Each has an id and a file name as refs, and a quarter share one name. One in 100,000 has a rare type, and with `deadEvery`, one job in so many is dead.
 */
export async function fillHistory(databaseUrl, count, deadEvery = null) {
  await query(
    databaseUrl,
    `with made as (
       insert into webhook_inbox.events (id, key_hash, size, source, type, dedupe_key, body_hash, body, indexed)
       select webhook_inbox.id_at(now() - interval '30 days' * (1 - n / ($1 + 1.0))) + n % 1000000, gen_random_uuid(), length(body),
         'portal', case when n % 100000 = 1 then 'portal:generation' else 'portal:extraction' end, key, sha256(body), body, true
       from (select n, gen_random_uuid()::text as key from generate_series(1, $1::int) n) keys,
         convert_to(replace($2, $3, key), 'UTF8') body
       returning id, type, dedupe_key
     ), named as (
       insert into webhook_inbox.refs (id, document, folded)
       select id, 1, name from made, unnest(array[dedupe_key, case when id % 4 = 0 then 'common.pdf' else 'doc-' || id % 1000000 || '.pdf' end]) name
     ), dead as (
       insert into webhook_inbox.jobs (event_id, handler, type, state, attempts, error)
       select id, 'first', type, 'dead', 16, 'Error at first.ts:' || id % 7 from made where id % $4 = $4 - 1
       returning event_id, error
     ), failures as (
       insert into webhook_inbox.attempts (event_id, handler, attempt, outcome, error, message)
       select event_id, 'first', 16, 'dead', error, 'A made-up failure.' from dead
     )
     insert into webhook_inbox.done_jobs (event_id, handler, type, attempts, duration_ms)
     select id, 'first', type, 1, 0 from made where (id % $4 = $4 - 1) is not true`,
    [count, portalOfSize(1_000), HOLE, deadEvery],
  );
  await query(databaseUrl, 'vacuum analyze');
  await query(databaseUrl, 'checkpoint');
}
