import { expect, onTestFinished, test } from 'vitest';
import { createTestInbox } from 'webhook-inbox/testing';
import { recorder, withEffects } from './support/inbox.js';

test('a user delivers changed samples, drains, skips the waits, and looks at outcomes and tables', async () => {
  const flaky = withEffects({
    on: 'talonic:extraction.complete',
    async handle({ payload: { data } }, { db, attempt }) {
      await db.query('insert into effects values ($1)', [`${data.filename} ${data.field_count}`]);
      if (attempt === 1) throw new Error('not yet');
    },
  });
  const stalled = recorder('inbox:group.incomplete');
  const inbox = await createTestInbox({ handlers: { flaky, stalled } });
  onTestFinished(inbox.stop);

  expect(await inbox.deliver('talonic:extraction.complete', { data: { filename: 'mine.pdf' } })).toEqual({
    status: 'accepted',
  });
  expect(await inbox.deliver('talonic:run.completed', { data: { records: undefined } })).toMatchObject({
    status: 'held',
  });
  await inbox.deliver('portal:classification');
  expect(await inbox.drain()).toMatchObject([{ handler: 'flaky', state: 'pending', attempts: 1, message: 'not yet' }]);

  await inbox.skipWaits();
  expect(await inbox.drain()).toMatchObject([
    { handler: 'flaky', state: 'done' },
    { handler: 'stalled', state: 'done' },
  ]);
  expect((await inbox.db.query('select note from effects')).rows).toEqual([{ note: 'mine.pdf 4' }]);
});
