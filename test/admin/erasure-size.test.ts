import { expect, onTestFinished, test, vi } from 'vitest';
import { runSteps } from '../../src/admin/outcome.ts';
import { startInbox } from '../support/inbox.js';
import { allSteps } from './seed.js';

const containing = '"cust_7"';

/** Stores the events 1 to `count`. `parent` and `customer` are SQL, in which `n` is the event's id. */
const seedFamily = (inbox, count, parent, customer) =>
  inbox.sql(
    `insert into webhook_inbox.events (id, key_hash, size, source, type, dedupe_key, body_hash, body, parent_id, indexed)
     select n, gen_random_uuid(), length(body), source, source || ':row', n, sha256(body), body, case when n > 1 then ${parent} end, true
     from generate_series(1, $1::int) n, convert_to(json_build_object('customer', ${customer})::text, 'UTF8') body,
       lateral (select case when n = 1 then 'portal' else 'app' end as source) s`,
    [count],
  );
const erase = (inbox, request) => runSteps(async (cursor) => (await inbox.api('/erase', { ...request, cursor })).body);
const bodiesIn = async (inbox) => (await inbox.sql('select from webhook_inbox.events where body is not null')).length;

test.each([
  [{ containing }, { count: 1_401, emitted: 0 }],
  [{ type: 'app:*' }, { count: 1_400, emitted: 0 }],
  [{ id: '1' }, { count: 1, emitted: 1_400 }],
])('each event of a chain is counted once, in the preview and in the result (%j)', async (filter, counts) => {
  const inbox = await startInbox();
  await seedFamily(inbox, 1_401, 'n - 1', `'cust_7'`);

  for (const dryRun of [true, false]) expect(await erase(inbox, { ...filter, dryRun })).toMatchObject(counts);
});

test('a timer at the end of a long chain keeps the whole chain, and later steps grow', async () => {
  const inbox = await startInbox();
  await seedFamily(inbox, 4_000, 'n - 1', `'cust_7'`);
  await inbox.sql(`insert into webhook_inbox.jobs (event_id, handler, type) values (4000, 'tick', 'app:row')`);

  const steps = await allSteps(inbox, '/erase', { containing, dryRun: true });
  expect(steps.map(({ count, leftCount }) => ({ count, leftCount }))).toEqual(
    [1_000, 1_000, 2_000].map((leftCount) => ({ count: 0, leftCount })),
  );
});

test('a large family goes in several transactions, and a second run finishes what the first began', async () => {
  const inbox = await startInbox();
  // 1,500 rows of cust_7 and 100 of cust_8. Each row has a child that names no customer.
  const customer = `case when n <= 1501 then 'cust_7' when n <= 1601 then 'cust_8' end`;
  await seedFamily(inbox, 3_201, 'case when n <= 1601 then 1 else n - 1600 end', customer);
  await inbox.sql('alter table webhook_inbox.events add constraint in_the_way check (id <> 2 or body is not null)');
  const request = { containing, source: 'portal' };

  expect((await inbox.api('/erase', request)).body.error).toMatchObject({ changed: 'unknown' });
  expect(await bodiesIn(inbox)).toBe(1_201);
  await inbox.sql('alter table webhook_inbox.events drop constraint in_the_way');
  expect(await erase(inbox, request)).toMatchObject({ count: 1, emitted: 1_000, spared: 100 });
  expect(await bodiesIn(inbox)).toBe(200);
});

test('a step that runs out of time gives a cursor, which goes on within the same family', async () => {
  const inbox = await startInbox();
  await seedFamily(inbox, 2_101, '1', `'cust_7'`);
  let now = Date.now();
  const clock = vi.spyOn(Date, 'now').mockImplementation(() => (now += 61_000));
  onTestFinished(() => clock.mockRestore());

  const steps = await allSteps(inbox, '/erase', { id: '1' });
  expect(steps).toMatchObject([
    { count: 0, emitted: 1_000 },
    { count: 1, emitted: 1_100 },
  ]);
  expect(await inbox.api.items('/audit')).toMatchObject([{ count: 1, finished: true }]);
});
