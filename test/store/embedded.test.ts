import { expect, test } from 'vitest';
import { effectsOf, startInbox, withEffects } from '../support/inbox.js';
import { ON_POSTGRES } from '../support/storage.js';

test.runIf(!ON_POSTGRES)('a handler can create the common extensions in the embedded database', async () => {
  const hash = withEffects({
    async handle(_, { db }) {
      for (const name of ['pgcrypto', '"uuid-ossp"', 'citext', 'pg_trgm']) await db.query(`create extension ${name}`);
      await db.query(`insert into effects select encode(digest('a', 'sha1'), 'hex') where 'A'::citext = 'a'`);
    },
    maxAttempts: 1,
  });
  const inbox = await startInbox({ handlers: { hash } });
  await inbox.send();
  await inbox.settled();
  expect(await effectsOf(inbox)).toEqual(['86f7e437faa5a7fce15d1ddcb9eaeaea377667b8']);
});
