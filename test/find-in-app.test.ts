import { expect, onTestFinished, test } from 'vitest';
import { createInbox, PermanentError, portal, z } from 'webhook-inbox';
import { throwing } from './support/inbox.js';
import { KEYS, portalBody, signatureFor } from './support/sender.js';
import { migratedStorage } from './support/storage.js';
import { eventually } from './support/wait.js';

const PRIVATE = '078-05-1120';

test('find gives the timeline of a document, with no text from a payload or an error', async () => {
  const name = z.string({ error: ({ input }) => `${input} is no name.` });
  const inbox = createInbox({
    ...(await migratedStorage()),
    keys: KEYS,
    logLevel: 'silent',
    sources: { portal: { ...portal({ events: { extraction: z.object({ name }) } }), headers: ['x-note'] } },
    handlers: { save: throwing(new PermanentError(`Cannot save ${PRIVATE}.`)) },
  });
  onTestFinished(inbox.stop);
  await expect(inbox.find('doc')).rejects.toThrow('Call find() after start()');
  await inbox.start();
  for (const body of [portalBody({ name: PRIVATE, status: PRIVATE }), portalBody({ name: [PRIVATE] })]) {
    const headers = { ...signatureFor('portal', body), 'x-note': PRIVATE };
    await inbox.fetch(new Request('http://app.test/webhooks/portal', { method: 'POST', headers, body }));
  }
  await eventually(async () => (await inbox.find('doc')).items[0].event.jobs[0].state === 'dead');

  const timeline = await inbox.find('doc');

  expect(timeline.items.slice(0, 1)).toMatchObject([
    {
      kind: 'event',
      at: expect.any(Date),
      event: {
        type: 'portal:extraction',
        jobs: [{ handler: 'save', error: expect.stringContaining('PermanentError') }],
      },
    },
  ]);
  expect(timeline.items.filter(({ kind }) => kind === 'held')).toMatchObject([{ held: { reason: 'invalid' } }]);
  expect(JSON.stringify(timeline)).not.toContain(PRIVATE);
  expect((await inbox.find('unknown')).items).toEqual([]);
  for (const text of [' ', undefined]) await expect(inbox.find(text)).rejects.toThrow('takes a file name or an id');
});
