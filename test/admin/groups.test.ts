import { expect, test } from 'vitest';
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
