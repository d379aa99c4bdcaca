import { expect, test } from 'vitest';
import { PermanentError } from 'webhook-inbox';
import { startInbox } from '../support/inbox.js';

const countsOf = async (inbox) =>
  Object.fromEntries(
    (await inbox.sql('select type, count(*)::int from webhook_inbox.events group by 1')).map(({ type, count }) => [
      type,
      count,
    ]),
  );

test('alerts about dead jobs end, although each alert emits an event whose job dies', async () => {
  const broken = { on: ['portal:*', 'app:page'], handle: () => Promise.reject(new PermanentError('down')) };
  const alert = { on: 'inbox:job.dead', handle: (_event, { emit }) => emit('app:page', {}) };
  const inbox = await startInbox({ handlers: { broken, chat: alert, mail: alert } });
  await inbox.send();
  await inbox.settled();

  expect(await countsOf(inbox)).toEqual({
    'portal:extraction': 1,
    'inbox:handler.failing': 1,
    'inbox:job.dead': 1 + 2,
    'app:page': 2 + 4,
  });
});

test('alerts about held deliveries end, although each alert emits a conflict', async () => {
  const alert = {
    on: ['portal:*', 'inbox:delivery.held'],
    handle: ({ id }, { emit }) => emit('app:note', { id }, { key: 1 }),
  };
  const inbox = await startInbox({ handlers: { alert } });
  await inbox.send();
  await inbox.send();
  await inbox.settled();

  expect(await countsOf(inbox)).toEqual({ 'portal:extraction': 2, 'app:note': 1, 'inbox:delivery.held': 2 });
  expect(await inbox.api.items('/held')).toHaveLength(3);
});

test.each([
  ['a recurring timer that is far behind catches up', { delayMs: -1_000 }, { ticks: 105, last: 'done' }],
  ['a chain of emits with no delay ends', {}, { ticks: 100, last: 'dead' }],
])('%s', async (_, options, expected) => {
  const tick = {
    on: ['portal:*', 'app:tick'],
    handle: ({ payload: { n = 0 } }, { emit }) => n < 105 && emit('app:tick', { n: n + 1 }, options),
  };
  const inbox = await startInbox({ handlers: { tick } });
  await inbox.send();
  const jobs = await inbox.settled();

  expect({ ticks: (await countsOf(inbox))['app:tick'], last: jobs.at(-1).state }).toEqual(expected);
});
