import { expect, test } from 'vitest';
import { checkHandlerList } from '../../src/handlers/check.js';
import { recorder, startInbox } from '../support/inbox.js';
import { talonicBody } from '../support/sender.js';

test('each handler gets the types that it subscribes to, once', async () => {
  const handlers = {
    exact: recorder('talonic:job.complete'),
    prefix: recorder('talonic:job.*'),
    overlapping: recorder(['portal:*', 'portal:extraction']),
    all: recorder('*'),
    own: recorder('inbox:*'),
  };
  const inbox = await startInbox({ handlers });
  for (const event of ['job.complete', 'job.completed', 'jobXcomplete'])
    await inbox.post('talonic', talonicBody(event));
  await inbox.send();
  await inbox.post('portal', 'held');

  await inbox.settled();
  const counts = Object.fromEntries(Object.entries(handlers).map(([name, { events }]) => [name, events.length]));
  expect(counts).toEqual({ exact: 1, prefix: 2, overlapping: 1, all: 4, own: 1 });
});

test('a misspelt type is allowed with a hint, and a misspelt option is refused', async () => {
  const inbox = await startInbox({
    handlers: { a: recorder('talonic:run.complete'), b: recorder('run.failed'), c: recorder('talonic:job.*') },
  });

  expect(inbox.logs.map(({ msg }) => /Did you mean "(.*)"/.exec(msg)?.[1])).toEqual([
    'talonic:run.completed',
    'talonic:run.failed',
  ]);
  expect(() => checkHandlerList({ pay: recorder('*', { replayble: false }) })).toThrow('Did you mean "replayable"?');
  expect(() => checkHandlerList({ a: { on: 'a*b', concurrency: 0 } })).toThrow(
    /on must be.*handle must be.*concurrency must be/s,
  );
  expect(() => checkHandlerList([recorder('*', { name: 'same' }), recorder('*', { name: 'same' })])).toThrow(
    'both named "same"',
  );
});
