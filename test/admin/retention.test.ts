import { expect, test } from 'vitest';
import { PermanentError } from 'webhook-inbox';
import { recorder, startInbox } from '../support/inbox.js';
import { eventually } from '../support/wait.js';

const quoting = (on) => ({
  on,
  handle({ payload }) {
    if (payload.customer) throw new PermanentError(`cannot read ${payload.customer}`);
  },
});

test('retention erases old bodies in batches, spares what is still needed, and keeps the keys', {
  tags: 'slow',
}, async () => {
  const handlers = {
    quoting: quoting('portal:*'),
    summary: recorder('inbox:group.complete', { handle: ({ payload }) => JSON.parse(payload.groupId) }),
  };
  const before = await startInbox({
    handlers: { ...handlers, summary: { ...handlers.summary, maxAttempts: 1 } },
    logLevel: 'silent',
  });
  const part = (eventId, extractionGroupId, extractionGroupTotal) =>
    before.send({ eventId, extractionGroupId, extractionGroupIndex: 0, extractionGroupTotal });
  // Ids carry the time of arrival, so moving the clock that makes them is how events get old.
  const [{ definition }] = await before.sql(`select pg_get_functiondef('webhook_inbox.id_at'::regproc) as definition`);
  await before.sql(
    definition.replace(
      /RETURN .*/s,
      `return floor(extract(epoch from moment) * 1000 - 10 * 86400000)::bigint * 1000000`,
    ),
  );
  for (let n = 0; n < 600; n += 50)
    await Promise.all(Array.from({ length: 50 }, (_, i) => before.send({ eventId: `old-${n + i}` })));
  await before.send({ eventId: 'dead', customer: 'a' });
  await part('part of an unfinished group', '1', 2);
  await part('part of a handled group', '2', 1);
  await part('part of a group whose job died', 'not JSON', 1);
  await before.post('portal', 'held');
  await before.settled();
  await before.sql(definition);
  await before.send({ eventId: 'new' });
  await before.settled();
  await before.stop();

  const inbox = await startInbox({ storage: before.storage, handlers, retentionDays: 7 });
  const kept = async () =>
    (await inbox.api.items('/events?source=portal&limit=1000'))
      .filter(({ erasedBy }) => !erasedBy)
      .map(({ dedupeKey }) => dedupeKey);
  await eventually(async () => (await kept()).length <= 4);
  expect(await kept()).toEqual(['new', 'part of a group whose job died', 'part of an unfinished group', 'dead']);
  expect(await inbox.api.items('/held')).toEqual([]);
  expect((await inbox.send({ eventId: 'old-0' })).body.status).toBe('duplicate');
  expect(await inbox.api.items('/held')).toEqual([]);
});

test('retention also removes the dedupe keys of emitted events', async () => {
  const save = { on: 'portal:*', handle: ({ payload }, { emit }) => emit('app:saved', 1, { key: payload.name }) };
  const inbox = await startInbox({ handlers: { save }, retentionDays: 0.000001 });
  await inbox.send({ name: 'Maria' });

  const emitted = await eventually(async () => (await inbox.api.items('/events?source=app')).find((e) => e.erasedBy));
  expect(emitted.dedupeKey).toBe('');
});
