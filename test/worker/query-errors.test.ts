import { expect, test } from 'vitest';
import { startInbox } from '../support/inbox.js';

test("a failed query's error names the handler's line, and a query that nobody awaits only fails its job", async () => {
  const handler = (handle) => ({ on: '*', maxAttempts: 1, handle });
  const handlers = {
    awaits: handler(async (_event, { db }) => {
      await db.query('select from nowhere');
    }),
    forgets: handler((_event, { db }) => void db.query('select from nowhere')),
  };
  const inbox = await startInbox({ handlers });
  await inbox.send();

  const jobs = await inbox.settled();
  expect(Object.fromEntries(jobs.map(({ handler, error }) => [handler, error]))).toEqual({
    awaits: expect.stringMatching(/^DatabaseError 42P01 at query-errors\.test\.ts:8$/),
    forgets: 'Error',
  });
});
