// Promises 1, 3 and 6: what the inbox has acted on survives a crash, even where synchronous_commit is off.
import { expect, test } from 'vitest';
import { startInbox } from '../support/inbox.js';
import { query } from '../support/postgres.js';
import { migratedStorage, ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const CHANGES = {
  delivery: 'insert on webhook_inbox.events initially deferred for each row',
  claim: `update on webhook_inbox.jobs initially deferred for each row when (new.claim is not null and old.claim is null)`,
  // Only a grant is dated in the future. The later record of when its calls began may be lost safely.
  permit: 'insert on webhook_inbox.rate_permits initially deferred for each row when (new.started_by > now())',
  failure: 'insert on webhook_inbox.attempts initially deferred for each row',
  completion: 'insert on webhook_inbox.done_jobs initially deferred for each row',
  action: 'insert on webhook_inbox.audit initially deferred for each row',
};

test.runIf(ON_POSTGRES)('each commit that others rely on waits for the disk', async () => {
  const storage = await migratedStorage();
  // A deferred trigger runs as part of the commit, so it sees the setting that the commit has.
  const triggers = Object.entries(CHANGES).map(
    ([name, when]) => `create constraint trigger ${name} after ${when} execute function note_commit()`,
  );
  await query(
    storage.databaseUrl,
    `alter database ${new URL(storage.databaseUrl).pathname.slice(1)} set synchronous_commit = off;
     create table commits (change text, setting text);
     create function note_commit() returns trigger language plpgsql as $$
       begin insert into public.commits values (tg_name, current_setting('synchronous_commit')); return null; end $$;
     ${triggers.join('; ')}`,
  );
  const flaky = {
    on: '*',
    rateLimit: { max: 100, perMs: 1000 },
    retryDelayMs: () => 3_600_000,
    handle: (_event, { attempt }) => (attempt === 1 ? Promise.reject(new Error('Not yet.')) : undefined),
  };
  const inbox = await startInbox({ storage, handlers: { flaky } });
  await inbox.send();
  await eventually(async () => (await inbox.api('/retry', {})).body.count === 1);
  await inbox.settled();

  const commits = await inbox.sql('select change, bool_and(setting = $1) as waits from commits group by 1', ['on']);
  expect(Object.fromEntries(commits.map(({ change, waits }) => [change, waits]))).toEqual({
    delivery: true,
    claim: true,
    permit: true,
    failure: true,
    completion: true,
    action: true,
  });
});
