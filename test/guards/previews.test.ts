// Promise 6: an action leaves whatever arrived or ended after its preview.
import { expect, test } from 'vitest';
import { PermanentError } from '../../src/index.ts';
import { recorder, startInbox, throwing } from '../support/inbox.js';

const resume = (inbox) => inbox.api('/handlers/save/resume', {}).then(() => inbox.settled());

test.each([
  ['an event that arrived', 'cancel', {}, recorder(), (inbox) => inbox.send()],
  ['a job that died', 'dismiss', {}, throwing(new PermanentError()), resume],
  ['a job that finished', 'replay', { state: 'done', handler: 'save' }, recorder(), resume],
  [
    'a delivery that was dismissed',
    'release',
    { state: 'dismissed' },
    recorder(),
    (inbox) => inbox.api('/dismiss', { held: true }),
  ],
])('%s after the preview is left by %s', async (_, verb, filter, save, meanwhile) => {
  const inbox = await startInbox({ handlers: { save } });
  await inbox.api('/handlers/save/pause', {});
  for (const status of ['Processed', 'Corrected']) await inbox.send({ eventId: 'first', status });
  const preview = async () => (await inbox.api(`/${verb}`, { ...filter, dryRun: true })).body;
  const { count, actionId, seenAt } = await preview();

  await meanwhile(inbox);
  expect((await preview()).count).toBe(count + 1);
  expect((await inbox.api(`/${verb}`, { ...filter, actionId, seenAt })).body).toMatchObject({ count, leftCount: 0 });
});
