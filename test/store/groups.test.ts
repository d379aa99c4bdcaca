import { expect, test } from 'vitest';
import { examplesOf } from '../docs/pages.js';
import { recorder, startInbox, withEffects } from '../support/inbox.js';
import { acceptAsOldBuild, installOldSchema } from '../support/old-build.js';
import { makeProject, runCli } from '../support/project.js';
import { portalBody, SECRETS } from '../support/sender.js';
import { emptyStorage, ON_POSTGRES, tempFolder } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const part = (id, index, total, kind = 'extraction') => ({
  [`${kind}GroupId`]: id,
  [`${kind}GroupIndex`]: index,
  [`${kind}GroupTotal`]: total,
});

function collector(options?) {
  const groups = [];
  return withEffects({
    on: 'inbox:group.*',
    groups,
    async handle({ type, payload }, { db, parts }) {
      await db.query('select');
      const notes = [];
      for await (const each of parts(options)) notes.push(each.payload.note);
      groups.push({ type, ...payload, notes });
    },
  });
}

test.each([
  ['extraction', 0],
  ['classification', 1],
])('a shuffled, repeated %s group counted from %i completes once, with its parts in order', async (kind, first) => {
  const handler = collector();
  const inbox = await startInbox({ handlers: { handler } });
  const groupId = 'zip\0"\ud800';
  const send = (n, note = n) => inbox.send({ note, ...part(groupId, first + n, 12, kind) });
  await Promise.all([7, 2, 11, 0, 5, 9, 1, 10, 3, 8, 6].map((n) => send(n)));
  await send(7, 'a second event for one index');
  await send(7);
  await inbox.send({ webhookType: 'batch_extraction', ...part(groupId, first + 4, 12, kind) });
  await inbox.send();
  await inbox.settled();
  expect(handler.groups).toEqual([]);

  await send(4);

  await inbox.settled();
  const notes = Array.from({ length: 12 }, (_, n) => n);
  expect(handler.groups).toEqual([
    { type: 'inbox:group.complete', source: 'portal', kind, groupId, total: 12, received: 12, notes },
  ]);
});

test('the largest total wins, and one payload can be a part of both kinds', async () => {
  const handler = collector();
  const inbox = await startInbox({ handlers: { handler } });
  await inbox.send({ ...part('g', 1, 3), ...part('g', 1, 2, 'classification') });
  await inbox.send({ ...part('g', 2, 2), ...part('g', 2, 2, 'classification') });

  await inbox.settled();
  expect(handler.groups).toMatchObject([{ kind: 'classification', total: 2 }]);
  expect(await inbox.api.items('/groups?state=unfinished')).toMatchObject([
    { kind: 'extraction', received: 2, total: 3 },
  ]);
});

test('a group that stalls is reported once, and a late part still completes it', async () => {
  const handler = collector();
  const inbox = await startInbox({ handlers: { handler }, groupTimeoutSeconds: 1 });
  await inbox.send({ note: 'a', ...part('slow', 0, 3) });
  await eventually(() => handler.groups.length === 1);
  await inbox.send({ note: 'b', ...part('slow', 1, 3) });
  await inbox.send({ note: 'x', ...part('clock', 0, 2) });
  await eventually(() => handler.groups.length === 2);
  await inbox.send({ note: 'c', ...part('slow', 2, 3) });

  await inbox.settled();
  expect(handler.groups.filter(({ groupId }) => groupId === 'slow')).toMatchObject([
    { type: 'inbox:group.incomplete', received: 1, notes: ['a'] },
    { type: 'inbox:group.complete', received: 3, notes: ['a', 'b', 'c'] },
  ]);
});

test('a group of 5,000 parts arrives whole', { tags: 'slow' }, async () => {
  const handler = collector();
  const inbox = await startInbox({ handlers: { handler }, logLevel: 'silent' });
  let next = 5_000;
  await Promise.all(
    Array.from({ length: 50 }, async () => {
      while (next > 0) await inbox.send({ note: --next, ...part('big', next, 5_000) });
    }),
  );

  await inbox.settled();
  expect(handler.groups.map(({ notes }) => notes)).toEqual([Array.from({ length: 5_000 }, (_, n) => n)]);
});

test.runIf(ON_POSTGRES)('the last two parts, racing to two replicas, complete their group once', async () => {
  const handler = recorder('inbox:group.complete');
  const first = await startInbox({ handlers: { handler } });
  const second = await startInbox({ handlers: { handler }, storage: first.storage });
  for (let group = 0; group < 100; group++) {
    await first.send(part(`g${group}`, 0, 3));
    await Promise.all([first.send(part(`g${group}`, 1, 3)), second.send(part(`g${group}`, 2, 3))]);
  }

  await first.settled();
  expect(handler.events).toHaveLength(100);
  expect(new Set(handler.events.map(({ payload }) => payload.groupId)).size).toBe(100);
});

const summary = ({ groups }) => groups.map(({ type, notes }) => `${type.slice(12)} ${notes.join(' ')}`);

test("an index's part is its best event, and a group that changes says so each time it is whole", async () => {
  const [best, all] = [collector(), collector({ all: true })];
  const inbox = await startInbox({ handlers: { best, all } });
  const send = async (note, index, total, fields = {}) => {
    await inbox.send({ note, ...part('g', index, total), ...fields });
    await inbox.settled();
  };
  await send('failed', 0, 2, { status: 'Failed' });
  await send('retried', 0, 2);
  await send('property', 0, 2, { webhookType: 'propertyExtraction' });
  await send('early', 1, 2, { webhookType: 'propertyExtraction' });
  await send('return', 1, 2);
  await send('late', 1, 2, { webhookType: 'propertyExtraction' });
  await send('third', 2, 4);
  expect(await inbox.api.items('/groups?state=unfinished')).toMatchObject([{ state: 'waiting', missing: [3] }]);
  await send('again', 0, 4);
  await send('fourth', 3, 4);

  expect(summary(best)).toEqual([
    'complete retried early',
    'changed retried return',
    'changed again return third fourth',
  ]);
  expect(summary(all).at(-1)).toBe('changed failed retried property again early return late third fourth');
  const { items, groups } = (await inbox.api('/find?text=G')).body;
  expect(items).toHaveLength(9 + 3);
  const { parts, announcements } = (await inbox.api(`/groups/${groups[0].key}`)).body;
  expect(parts.items.map(({ otherIds }) => otherIds.length)).toEqual([3, 2, 0, 0]);
  expect(announcements).toHaveLength(3);
  expect((await inbox.api(`/events/${announcements[0].id}`)).body.subject).toEqual({
    kind: 'group',
    id: groups[0].key,
  });
});

test.runIf(ON_POSTGRES)(
  'events for one index that race to two replicas are all kept, and the newest is the part',
  async () => {
    const [best, all] = [collector(), collector({ all: true })];
    const first = await startInbox({ handlers: { best, all } });
    const second = await startInbox({ handlers: { best, all }, storage: first.storage });
    await Promise.all(
      Array.from({ length: 120 }, (_, note) => [first, second][note % 2].send({ note, ...part('g', 0, 2) })),
    );
    await first.send({ note: 'end', ...part('g', 1, 2) });

    await first.settled();
    const [{ notes }] = all.groups;
    expect(new Set(notes).size).toBe(121);
    expect(best.groups).toMatchObject([{ notes: notes.slice(-2) }]);
  },
);

test('a timeout event names what is missing, and is cancelled when the group is whole or erased', async () => {
  const remind = recorder('inbox:group.incomplete', { serialKey: ({ payload }) => payload.kind });
  const inbox = await startInbox({ handlers: { remind }, groupTimeoutSeconds: 2 });
  const reminders = (state) => inbox.api.items(`/jobs?handler=remind&state=${state}`);
  await inbox.api('/handlers/remind/pause', {});
  await inbox.send({ name: 'Ann', ...part('erased early', 0, 2) });
  await inbox.api('/erase', { containing: 'Ann', force: true });
  const sent = [
    ['whole', 0, 2],
    ['erased late', 0, 2],
    ['from 0', 0, 3],
    ['from 1', 3, 3],
    ['unknown', 1, 3],
    ['huge', 1, Number.MAX_SAFE_INTEGER],
    ['grown', 1, 1],
    ['grown', 2, 4],
  ];
  for (const [id, index, total] of sent) await inbox.send(part(id, index, total));
  await eventually(async () => (await reminders('pending')).length === 7);
  const cancelledBefore = (await reminders('cancelled')).length;
  await inbox.send(part('whole', 1, 2));
  await inbox.api('/erase', { containing: 'erased late', source: 'portal' });
  await inbox.api('/handlers/remind/resume', {});

  await inbox.settled();
  expect(Object.fromEntries(remind.events.map(({ payload }) => [payload.groupId, payload.missing]))).toEqual({
    'from 0': [1, 2],
    'from 1': [1, 2],
    unknown: [0, 2, 3],
    huge: expect.objectContaining({ length: 10_000 }),
    grown: [3, 4],
  });
  expect(await reminders('cancelled')).toHaveLength(cancelledBefore + 2);

  await inbox.send(part('whole', 2, 4));
  await eventually(() => remind.events.length === 6);
  expect(remind.events[5].payload).toMatchObject({ groupId: 'whole', missing: [3] });
});

test.runIf(ON_POSTGRES)('retention spares the events of a group only while it waits or its jobs do', async () => {
  const remind = recorder('inbox:group.incomplete');
  const retentionDays = 0.5 / 86_400;
  const inbox = await startInbox({ handlers: { remind }, retentionDays });
  const kept = async () =>
    (await inbox.api.items('/events?source=portal'))
      .filter(({ erasedBy }) => !erasedBy)
      .map(({ dedupeKey }) => dedupeKey);
  const afterAPass = async () => {
    await inbox.send({ eventId: `plain ${Math.random()}` });
    await eventually(async () => (await kept()).every((key) => !key.startsWith('plain')));
  };
  await inbox.api('/handlers/remind/pause', {});
  for (const eventId of ['failed', 'retried']) await inbox.send({ eventId, ...part('g', 0, 2) });
  await afterAPass();
  expect(await kept()).toEqual(['retried', 'failed']);

  await startInbox({ storage: inbox.storage, groupTimeoutSeconds: 1 });
  await eventually(async () => (await inbox.api.items('/jobs')).length === 1);
  await afterAPass();
  expect(await kept()).toEqual(['retried', 'failed']);

  await inbox.api('/handlers/remind/resume', {});
  await eventually(async () => (await kept()).length === 0);
});

test.runIf(ON_POSTGRES)(
  'the command lists what each group lacks and what of that is held, and finds one by its id',
  async () => {
    const inbox = await startInbox();
    for (const index of [0, 1, 3]) await inbox.send(part('Zip-17', index, 7));
    await inbox.send({ status: 5, ...part('Zip-17', 2, 7) });
    await inbox.send(part('other', 1, 3));
    const run = (...args) =>
      runCli(['groups', ...args], { cwd: tempFolder(), env: { ...SECRETS, ADMIN_URL: inbox.adminUrl } });

    expect((await run('--state', 'unfinished')).stdout).toMatch(
      /other .* 1 of 3 .* 0, 2-3 \(only one of 0 and 3\)\nZip-17 +portal extraction +waiting +3 of 7 .* 2 \(held\), 4-6\n/,
    );
    expect(JSON.parse((await run('“zip-17”', '--json')).stdout).items).toMatchObject([{ groupId: 'Zip-17' }]);
  },
);

test.runIf(ON_POSTGRES)(
  'groups that an older build began get their best parts, and its finished ones stay quiet',
  async () => {
    const storage = await emptyStorage();
    await installOldSchema(storage.databaseUrl);
    const sendOld = (note, id, index, webhookType = 'extraction') => {
      const body = portalBody({ note, webhookType, ...part(id, index, 2) });
      const parts = [{ kind: 'extraction', id, index, total: 2 }];
      return acceptAsOldBuild(storage.databaseUrl, [
        { source: 'portal', type: `portal:${webhookType}`, key: note, body, parts },
      ]);
    };
    await sendOld('early', 'half', 0, 'propertyExtraction');
    await sendOld('failed', 'half', 0);
    await sendOld('retried', 'half', 0);
    await sendOld('property', 'half', 0, 'propertyExtraction');
    for (const [note, index] of Object.entries({ a: 0, b: 1, c: 1 })) await sendOld(note, 'finished', index);

    const handler = collector();
    const inbox = await startInbox({ handlers: { handler }, storage });
    const indexed = () => eventually(async () => (await inbox.api('/find?text=half')).body.unindexed === null);
    await indexed();
    await inbox.send({ note: 'last', ...part('half', 1, 2) });
    await inbox.settled();
    await inbox.send({ note: 'newer', ...part('finished', 0, 2) });

    await inbox.settled();
    expect(summary(handler)).toEqual(['complete retried last', 'changed newer c']);
  },
);

test.runIf(ON_POSTGRES)("the manual's handler keeps up with a retried extraction", async () => {
  const project = await makeProject(examplesOf('docs/guides/groups.md'));
  const service = await project.serve();
  const saved = (statuses) =>
    eventually(async () => (await project.sql('select statuses from form_sets'))[0].statuses.join() === statuses);
  await service.send({ status: 'Failed', ...part('g', 0, 2) });
  await service.send(part('g', 1, 2));
  await saved('Failed,Processed');
  await service.send(part('g', 0, 2));
  await saved('Processed,Processed');
});
