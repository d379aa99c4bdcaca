import { expect, test } from 'vitest';
import { listJobs } from '../../src/admin/operations/events.ts';
import { findTimeline } from '../../src/admin/operations/find.ts';
import { registryWith } from '../../src/sources/registry.ts';
import { readErasable } from '../../src/store/events/erasure.ts';
import { expireEvents } from '../../src/store/events/retention.ts';
import { recorder, startInbox } from '../support/inbox.js';
import { talonicBody } from '../support/sender.js';
import { connect, ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const EVENTS = 30_000;

/** Runs an operation, and counts the rows and index entries that Postgres read for it, and the pages of `jobs`. */
async function measure(client, operation) {
  const count = async () => {
    const { rows } = await client.query(
      `select sum(pg_stat_get_xact_tuples_returned(oid))::int as read,
         sum(pg_stat_get_xact_blocks_fetched(oid)) filter (where relname like 'jobs%')::int as pages
       from pg_class where relnamespace = 'webhook_inbox'::regnamespace`,
    );
    return rows[0];
  };
  await client.query('begin');
  const before = await count();
  // The counts last only until the transaction ends, so an operation's own transaction becomes a part of this one.
  const query = (text, values) => (/^(begin|commit)\b/.test(text) ? { command: 'COMMIT' } : client.query(text, values));
  const pool = { query, keyring: client.keyring, connect: () => ({ query, release() {} }) };
  const result = await operation({ database: { admin: pool }, registry: registryWith(), settings: {} });
  const after = await count();
  await client.query('commit');
  return { ...result, read: after.read - before.read, pages: after.pages - before.pages };
}

/** Yesterday's events, each done by `handler`, with an id of its own, one of 100 runs, and the name scan.pdf. */
const fillHistory = (inbox) =>
  inbox.sql(
    `with made as (
       insert into webhook_inbox.events (id, key_hash, size, source, type, dedupe_key, body_hash, body, indexed)
       select webhook_inbox.id_at(now() - interval '1 day') + n * 10, gen_random_uuid(), 1000, 'talonic', 'talonic:job.created', n, '',
         convert_to(rpad('{}', 1000), 'UTF8'), true
       from generate_series(1, $1) n returning id, type, dedupe_key::int as n
     ), done as (
       insert into webhook_inbox.done_jobs (event_id, handler, type, attempts, duration_ms) select id, 'handler', type, 1, 1 from made
     )
     insert into webhook_inbox.refs (id, document, folded)
     select id, ref.* from made, lateral (values (0, 'run_' || n % 100), (1, 'doc_' || n), (1, 'scan.pdf')) ref`,
    [EVENTS],
  );

test.runIf(ON_POSTGRES)(
  'find reads rows for the timeline, not for the history, with or without statistics',
  async () => {
    const inbox = await startInbox({ handlers: { handler: recorder() } });
    await inbox.sql('vacuum analyze');
    await fillHistory(inbox);
    await inbox.post('talonic', talonicBody('document.uploaded', { document_id: 'doc_7', filename: 'scan.pdf' }));
    await inbox.settled();
    const client = await connect(inbox.storage.databaseUrl);

    for (const statistics of ['stale', 'fresh']) {
      for (const [text, found, most] of [
        ['nothing', 0, 100],
        ['doc_7', 2, 2_000],
        ['scan.pdf', 200, 10_000],
      ]) {
        const { items, read } = await measure(client, (admin) => findTimeline(admin, { text }));
        expect(items, text).toHaveLength(found);
        expect(read, `${text}, ${statistics}`).toBeLessThan(most);
      }
      await inbox.sql('analyze');
    }
  },
);

test.runIf(ON_POSTGRES)("an event's jobs are looked up by key after vacuum has seen the table empty", async () => {
  const inbox = await startInbox({ handlers: { handler: recorder() }, role: 'receiver' });
  await inbox.stop();
  const client = await connect(inbox.storage.databaseUrl);
  const addJobs = `insert into webhook_inbox.jobs (event_id, handler, type) select n, 'handler', 'a:b' from generate_series(1, 3000) n`;
  await client.query(
    `alter table webhook_inbox.jobs set (autovacuum_enabled = false); ${addJobs}; delete from webhook_inbox.jobs`,
  );
  // Another test's transaction may keep the rows for a moment.
  await eventually(
    async () => {
      await client.query('vacuum analyze webhook_inbox.jobs');
      return (await client.query(`select from pg_class where oid = 'webhook_inbox.jobs'::regclass and reltuples = 0`))
        .rowCount;
    },
    60_000,
    200,
  );
  await client.query(addJobs);
  const { rows } = await client.query(
    `insert into webhook_inbox.events (id, key_hash, size, source, type, dedupe_key, body_hash, body, indexed)
     select 5000 + n, gen_random_uuid(), 2, 'portal', 'portal:extraction', n, '', '{}', true from generate_series(1, 40) n returning id`,
  );
  const ids = rows.map(({ id }) => id);

  const operations = {
    missed: (admin) => listJobs(admin, { state: 'missed', handler: 'handler' }, 50),
    erasure: () => readErasable(client, ids),
    retention: () => expireEvents(client, 1, '0', 50).then((last) => expect(last).toBe(ids.at(-1))),
  };
  const costly = [];
  for (const [name, operation] of Object.entries(operations)) {
    // An index scan counts only the entries that match, however many it passes. A listing may scan once for its page.
    const { read, pages } = await measure(client, operation);
    if (read >= 2 * 3_000 || pages > 10 * ids.length) costly.push(`${name}: ${read} rows, ${pages} pages`);
  }
  expect(costly).toEqual([]);
});
