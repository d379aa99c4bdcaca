import { expect, test } from 'vitest';
import { recorder, startInbox, withEffects } from './support/inbox.js';
import { ON_POSTGRES } from './support/storage.js';
import { eventually } from './support/wait.js';

const part = (id, index, total, kind = 'extraction') => ({
  [`${kind}GroupId`]: id,
  [`${kind}GroupIndex`]: index,
  [`${kind}GroupTotal`]: total,
});

function collector(groups = []) {
  return withEffects({
    on: 'inbox:group.*',
    groups,
    async handle({ type, payload }, { db, parts }) {
      await db.query('select');
      const notes = [];
      for await (const each of parts()) notes.push(each.payload.note);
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

test('a group of 5,000 parts arrives whole', async () => {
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
