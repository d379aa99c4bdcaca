// Promise 7: an erasure also reaches the groups that an event is a part of.
import { expect, test } from 'vitest';
import { startInbox } from '../support/inbox.js';

test('a group whose part is erased no longer waits for its other parts', async () => {
  const inbox = await startInbox();
  await inbox.send({ extractionGroupId: 'zip', extractionGroupIndex: 0, extractionGroupTotal: 2 });
  const stateOfGroup = async () => (await inbox.api.items('/groups'))[0].state;
  const before = await stateOfGroup();
  await inbox.api('/erase', { source: 'portal' });

  expect({ before, after: await stateOfGroup() }).toEqual({ before: 'waiting', after: 'erased' });
});
