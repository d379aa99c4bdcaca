import { expect, test } from 'vitest';
import { createInbox } from 'webhook-inbox';
import { recorder, startInbox } from '../support/inbox.js';
import { KEYS } from '../support/sender.js';
import { eventually } from '../support/wait.js';

const TABLES = ['audit', 'audit_steps', 'audit_subjects', 'audit_reads'];

async function rowsIn(inbox) {
  const counts = TABLES.map((table) => `(select count(*)::int from webhook_inbox.${table}) as ${table}`);
  return (await inbox.sql(`select ${counts}`))[0];
}

/** Makes all that is on record ten days older. */
const age = (inbox) =>
  inbox.sql(
    TABLES.map((table) => {
      const column = table === 'audit' || table === 'audit_reads' ? 'id' : 'audit_id';
      return `update webhook_inbox.${table} set ${column} = ${column} - 10 * 86400000::bigint * 1000000`;
    }).join(';'),
  );

async function restart(inbox, options) {
  await inbox.stop();
  return startInbox({ storage: inbox.storage, ...options });
}

test('old actions and reads are deleted with their steps and subjects, in any number', { tags: 'slow' }, async () => {
  let inbox = await startInbox();
  await inbox.sql(`
    insert into webhook_inbox.audit (id, action_id, actor, action, filter, count, finished)
    select n, gen_random_uuid(), 'ada', 'replay', '{}', 1, true from generate_series(1, 6000) n;
    insert into webhook_inbox.audit_steps select n, '', '{}' from generate_series(1, 6000) n;
    insert into webhook_inbox.audit_subjects select n, 1 from generate_series(1, 12000) n;
    insert into webhook_inbox.audit_subjects select 1, n from generate_series(2, 6000) n;
    insert into webhook_inbox.audit_reads select n, 'ada', '{body}', '{1}' from generate_series(1, 31000) n`);
  await inbox.send();
  const [{ id }] = await inbox.api.items('/events');
  await inbox.api(`/events/${id}/body`);
  const erasure = { id, actionId: crypto.randomUUID() };
  const answer = (await inbox.api('/erase', erasure)).body;
  const steps = (await rowsIn(inbox)).audit_steps - 6000;

  inbox = await restart(inbox, { auditRetentionDays: 1 });
  await eventually(async () => (await rowsIn(inbox)).audit_reads === 1, 30_000);
  expect(await rowsIn(inbox)).toEqual({ audit: 1, audit_steps: steps, audit_subjects: 1, audit_reads: 1 });
  expect((await inbox.api('/erase', erasure)).body).toEqual(answer);
});

test('the records of a pause that goes on and of the last erasure outlast their age', { tags: 'slow' }, async () => {
  const handlers = { paused: recorder('app:*'), resumed: recorder('app:*') };
  let inbox = await startInbox({ handlers });
  // The search for erased bodies looks only at the oldest 20 events, and then relies on the audit.
  for (let n = 0; n < 22; n++) await inbox.send();
  for (const { id } of await inbox.api.items('/events?limit=2')) await inbox.api('/erase', { id });
  for (const path of ['paused/pause', 'paused/resume', 'paused/pause', 'resumed/pause', 'resumed/resume'])
    await inbox.api(`/handlers/${path}`, {});
  await age(inbox);

  inbox = await restart(inbox, { handlers, auditRetentionDays: 9 });
  await eventually(async () => (await rowsIn(inbox)).audit < 7);
  expect(await inbox.api.items('/audit')).toMatchObject([{ action: 'pause', handler: 'paused' }, { action: 'erase' }]);
  expect((await inbox.api('/status')).body.handlers).toMatchObject([{ pausedBy: 'admin' }, { paused: false }]);
  expect((await inbox.api('/find?text=gone.pdf')).body.unsearched.erasedBodies).toBe(true);
});

test.each([0, 0.5, 'a year'])('an audit retention of %s stops the start', (auditRetentionDays) => {
  expect(() => createInbox({ dataDir: '.data', keys: KEYS, auditRetentionDays })).toThrow(
    'auditRetentionDays must be a number of days from 1',
  );
});
