import { expect, test } from 'vitest';
import { describeAudit } from '../../../src/admin/format-verbs.js';
import { readReads } from '../../../src/store/reports/reads.js';
import { ON_POSTGRES } from '../../support/storage.js';
import { answersHolding, fetchEverything } from './everything.js';
import { MARKER, PLANTED, startPlanted, startWithLevels, TOKENS } from './planted.js';

/** The reads that `work` puts on record, in the audit's words. */
async function readsOf(inbox, work) {
  await inbox.sql('delete from webhook_inbox.audit_reads');
  await work();
  const records = await inbox.api.items('/audit?action=read');
  return records.map((record) => `${record.actor} ${describeAudit(record)}`).sort();
}

test('a read says who saw what of which delivery, whichever way it was read', { tags: 'slow' }, async () => {
  const inbox = await startPlanted();
  const { event, conflict, invalid } = inbox.ids;
  const reader = await inbox.as('reader');
  const expected = {
    [`/api/events/${event}/body`]: [`rita read the body of ${event}`],
    [`/events/${event}/text`]: [`rita read the body of ${event}`],
    [`/held/${conflict}/body`]: [`rita read the body of ${conflict}`],
    [`/api/export?id=${event}`]: [`rita read the body of ${event}`],
    [`/events/${event}`]: [
      `rita read the body, stack, headers, log, error message, query and sender's outcome of ${event}`,
    ],
    [`/held/${conflict}`]: [
      `rita read the body, headers and query of ${conflict}`,
      `rita read the difference of ${event}`,
    ],
    '/api/held?kind=invalid': [`rita read the headers, issues and query of ${invalid}`],
    '/dead?handler=post': ['rita read the error message of 2 deliveries'],
    [`/api/events?containing=${PLANTED.body}`]: [`rita searched payloads, found ${event}, and read the error message`],
    '/events?containing=nobody': ['rita searched payloads'],
    [`/api/export/count?containing=${PLANTED.body}`]: ['rita searched payloads'],
    '/api/export?containing=nobody': ['rita searched payloads'],
    '/api/events/1/body': [],
    '/api/status': [],
    '/audit': [],
    '/events': [],
  };
  const found = {};
  for (const path of Object.keys(expected)) found[path] = await readsOf(inbox, () => reader.request(path));
  expect(found).toEqual(expected);

  const operator = await inbox.as('operator');
  expect({
    replay: await readsOf(inbox, () => inbox.api('/replay', { dryRun: true })),
    release: await readsOf(inbox, () => operator.request('/actions/release?kind=invalid')),
    change: await readsOf(inbox, () => inbox.api('/release', { kind: 'invalid', containing: 'return-2' })),
    viewer: await readsOf(inbox, () => fetchEverything(inbox.adminUrl, TOKENS.viewer)),
  }).toEqual({
    replay: ['admin read the error messages'],
    release: [`admin read the issues of ${invalid}`],
    change: [],
    viewer: [],
  });
});

test('nothing of a payload is shown if its read cannot go on record', { tags: 'slow' }, async () => {
  const inbox = await startPlanted();
  // The paths come from a run in which reads can still go on record.
  const quoting = answersHolding(await fetchEverything(inbox.adminUrl, TOKENS.reader), MARKER);
  await inbox.sql('alter table webhook_inbox.audit_reads add check (false) not valid');
  const reader = await inbox.as('reader');
  const answers = [];
  for (const { path } of quoting) answers.push(await reader.request(path));

  expect(answers.length).toBeGreaterThan(50);
  // An operator's reason is not from a payload, so it needs no record.
  const shown = answers.map((answer) => ({ ...answer, text: answer.text.replaceAll(PLANTED.reason, '') }));
  expect(answersHolding(shown, MARKER).map(({ path }) => path)).toEqual([]);
});

test('only the filter for reads lists them, and it takes an actor, an id and a cursor', { tags: 'slow' }, async () => {
  const inbox = await startWithLevels();
  await Promise.all([inbox.send(), inbox.send()]);
  const [first, second] = (await inbox.api.items('/events')).map(({ id }) => id);
  const [viewer, reader, operator] = await Promise.all(['viewer', 'reader', 'operator'].map(inbox.as));
  for (const [visitor, id] of [
    [reader, first],
    [operator, first],
    [reader, second],
  ])
    await visitor.request(`/api/events/${id}/body`);
  const listed = async (query) =>
    (await viewer.json(`/audit?action=read&${query}`)).items.map(({ actor, read }) => [actor, ...read.subjectIds]);

  expect(await listed('actor=RITA')).toEqual([
    ['rita', second],
    ['rita', first],
  ]);
  expect(await listed(`id=${first}`)).toEqual([
    ['admin', first],
    ['rita', first],
  ]);
  expect(await listed(`id=${first}&actor=admin`)).toEqual([['admin', first]]);
  expect([...(await listed('actor=nobody')), ...(await listed('until=1h'))]).toEqual([]);
  const { nextCursor, items } = await viewer.json('/audit?action=read&limit=2');
  expect(await listed(`cursor=${nextCursor}`)).toEqual([['rita', first]]);
  expect((await viewer.request(`/audit/${items[0].id}`)).text).toContain(`Read the body of ${second}`);
  expect((await viewer.request('/')).text).toContain('href="/audit"');

  expect({
    audit: (await viewer.json('/audit')).items,
    ofEvent: (await viewer.json(`/events/${first}`)).actions,
    timeline: (await viewer.json(`/find?text=${first}`)).items.filter(({ kind }) => kind === 'action'),
  }).toEqual({ audit: [], ofEvent: [], timeline: [] });
});

test.runIf(ON_POSTGRES)(
  'a rare match among many reads is found without reading the others',
  { tags: 'slow' },
  async () => {
    const inbox = await startWithLevels();
    await inbox.sql(`
    insert into webhook_inbox.audit_reads
    select n, case n when 1 then 'rare' else 'busy' end, '{body}', array[n] from generate_series(1, 50000) n;
    analyze webhook_inbox.audit_reads`);
    const rowsRead = ({ 'Actual Rows': rows, 'Rows Removed by Filter': removed = 0, Plans: plans = [] }) =>
      Math.max(rows + removed, ...plans.map(rowsRead));

    for (const filter of [{}, { actors: ['rare'] }, { actors: ['busy'] }, { subjectId: '1' }]) {
      let plan;
      const explaining = {
        async query(text, values) {
          [
            {
              'QUERY PLAN': [{ Plan: plan }],
            },
          ] = await inbox.sql(`explain (analyze, format json) ${text}`, values);
          return { rows: [] };
        },
      };
      await readReads(explaining, { fromId: '0', toId: '1000000', ...filter }, 50);
      expect(rowsRead(plan), JSON.stringify(filter)).toBeLessThanOrEqual(50);
    }
  },
);
