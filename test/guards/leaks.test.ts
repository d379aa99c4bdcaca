// Promises 7 and 9: a sender's text goes only where it may.
import { expect, test } from 'vitest';
import { portal } from '../../src/index.ts';
import { tablesHolding } from '../admin/seed.js';
import { startInbox, throwing } from '../support/inbox.js';
import { portalBody, sign, signatureFor } from '../support/sender.js';
import { ON_POSTGRES } from '../support/storage.js';

test("a source's own code never sees a body whose signature is wrong", async () => {
  const seen = [];
  const inbox = await startInbox({ sources: { portal: portal({ typeOf: ({ eventId }) => void seen.push(eventId) }) } });
  const forged = portalBody({ eventId: 'forged' });

  expect((await inbox.post('portal', forged, { 'x-signature': sign(forged, 'whk_another_key') })).status).toBe(401);
  await inbox.send({ eventId: 'signed' });
  expect(seen).toEqual(['signed']);
});

test("an erasure removes an event's headers", async () => {
  const inbox = await startInbox({ sources: { portal: { ...portal(), headers: ['x-customer'] } } });
  const body = portalBody();
  await inbox.post('portal', body, { ...signatureFor('portal', body), 'x-customer': 'Ana Ruiz' });
  const before = await tablesHolding(inbox, 'Ana Ruiz');
  await inbox.api('/erase', { source: 'portal' });

  expect({ before, after: await tablesHolding(inbox, 'Ana Ruiz') }).toEqual({ before: ['events'], after: [] });
});

test.runIf(ON_POSTGRES)("an error's name and code stay out of logs and alerts unless each is one word", async () => {
  const error = Object.assign(new Error('Refused.'), { name: 'No account for Ana Ruiz', code: 'Ana Ruiz is unknown' });
  const inbox = await startInbox({ handlers: { failing: throwing(error, { maxAttempts: 1 }) } });
  await inbox.send();
  await inbox.settled();

  expect(inbox.logs.filter(({ msg }) => msg === 'job died')).toMatchObject([{ error: { name: 'Error' } }]);
  expect(JSON.stringify(inbox.logs)).not.toContain('Ana Ruiz');
  expect(await tablesHolding(inbox, 'Ana Ruiz')).toEqual([]);
});
