import { expect, test } from 'vitest';
import { describeMissing } from '../../src/admin/format-timeline.ts';
import { startInbox } from '../support/inbox.js';
import { KEYS, portalBody, sign } from '../support/sender.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

test.runIf(ON_POSTGRES)('a part that is verified late does not displace a newer one', async () => {
  const statuses = [];
  const summarise = {
    on: 'inbox:group.*',
    async handle(_event, { parts }) {
      for await (const { payload } of parts()) statuses.push(payload.status);
    },
  };
  const inbox = await startInbox({ handlers: { summarise } });
  const unverified = async () => (await inbox.sql('select from webhook_inbox.unverified')).length;
  const place = { extractionGroupId: 'zip', extractionGroupIndex: 0, extractionGroupTotal: 1 };
  const body = portalBody({ ...place, status: 'Failed' });
  await inbox.post('portal', body, { 'x-signature': sign(body, 'whk_old') });
  await eventually(unverified);
  await inbox.send(place);
  await startInbox({ storage: inbox.storage, handlers: { summarise }, keys: { portal: [KEYS.portal, 'whk_old'] } });
  await eventually(async () => !(await unverified()));

  await inbox.settled();
  expect(statuses).toEqual(['Processed']);
});

test('a held part settles where the numbering starts, and a group whose only part is held is listed', async () => {
  const inbox = await startInbox();
  const part = (id, index) => ({ extractionGroupId: id, extractionGroupIndex: index, extractionGroupTotal: 3 });
  const hold = (fields) => inbox.send({ ...fields, status: 7 });
  const listed = async (query = '') =>
    (await inbox.api.items(`/groups?${query}`)).map((group) => `${group.groupId}: ${describeMissing(group)}`).sort();
  for (const id of ['from 0', 'from 1']) await inbox.send(part(id, 1));
  await hold(part('from 0', 0));
  await hold(part('from 1', 3));
  await hold(part('only held', 0));

  const all = ['from 0: 0 (held), 2', 'from 1: 2, 3 (held)', 'only held: 0 (held), 1-2'];
  expect(await listed()).toEqual(all);
  expect(await listed('state=unfinished')).toEqual(all);
  const first = (await inbox.api('/groups?limit=1')).body;
  expect(await listed(`cursor=${first.nextCursor}`)).toEqual(all.slice(0, 2));
  expect((await inbox.api(`/groups/${first.items[0].key}`)).body).toMatchObject({ received: 0, total: 3 });
  expect((await inbox.api('/find?text=only+held')).body.groups).toHaveLength(1);

  await inbox.send({ ...part('only held', 1), extractionGroupTotal: 2 });
  expect(await listed('id=only+held')).toEqual(['only held: 0 (held)']);
});
