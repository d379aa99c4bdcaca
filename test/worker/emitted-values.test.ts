import { expect, test } from 'vitest';
import { recorder, startInbox } from '../support/inbox.js';

test('an emitted number arrives as the same number, however large', async () => {
  const payload = { large: 1e20, unsafe: 2 ** 53 + 2, precise: 1234567890.1234567, tiny: 5e-324 };
  const next = recorder('app:next');
  const first = { on: '*', handle: (_event, { emit }) => emit('app:next', payload) };
  const inbox = await startInbox({ handlers: { first, next } });
  await inbox.send();
  await inbox.settled();

  expect(next.events.map((event) => event.payload)).toEqual([payload]);
});
