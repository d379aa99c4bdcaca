import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { PermanentError } from 'webhook-inbox';
import { ROOT } from '../support/child.js';
import { recorder, startInbox } from '../support/inbox.js';
import { findProgram } from '../support/programs.js';
import { portalBody, sign } from '../support/sender.js';
import { eventually } from '../support/wait.js';

const TIME = expect.stringMatching(/^\d{4}-.*Z$/);
const doomed = (on) => ({ on, handle: () => Promise.reject(new PermanentError('private text')) });
const scrape = async (inbox) => (await fetch(`${inbox.adminUrl}/metrics`)).text();
const missign = (inbox) => inbox.post('portal', portalBody(), { 'x-signature': sign('other') });

test('deaths and held deliveries reach handlers, without their messages and without a loop', async () => {
  const alerts = recorder('inbox:*');
  const inbox = await startInbox({ handlers: { alerts, doomed: doomed(['*', 'inbox:*']) } });
  await inbox.send();
  const [{ eventId }] = await inbox.settled();
  await inbox.post('portal', 'private text');

  expect((await inbox.settled()).filter(({ state }) => state === 'dead')).toHaveLength(4);
  expect(alerts.events.map(({ type, payload }) => [type, payload])).toEqual([
    [
      'inbox:job.dead',
      { handler: 'doomed', eventId, eventType: 'portal:extraction', attempts: 1, errorName: 'PermanentError' },
    ],
    ['inbox:delivery.held', { source: 'portal', heldId: (await inbox.api.items('/held'))[0].id, reason: 'invalid' }],
    ['inbox:job.dead', expect.objectContaining({ eventType: 'inbox:delivery.held' })],
  ]);
});

test('a source that refuses several deliveries and accepts none is reported, at most hourly', async () => {
  const alerts = recorder('inbox:source.rejecting');
  const inbox = await startInbox({ handlers: { alerts } });
  const counted = (count) =>
    eventually(async () => (await inbox.api('/status')).body.sources[0].refusals.signature_mismatch === count);
  for (const step of [missign, missign, () => inbox.send(), missign, missign]) await step(inbox);
  await counted(4);
  expect(await inbox.api.items('/events?source=inbox')).toEqual([]);

  await missign(inbox);
  await eventually(() => alerts.events.length > 0);
  for (let n = 0; n < 5; n++) await missign(inbox);
  await counted(10);
  await inbox.settled();
  expect(alerts.events.map(({ payload }) => payload)).toEqual([
    {
      source: 'portal',
      reason: 'signature_mismatch',
      count: 3,
      lastAcceptedAt: TIME,
      unverified: expect.any(Number),
      firstExpiresAt: TIME,
    },
  ]);
});

async function busyInbox() {
  const inbox = await startInbox({ handlers: { doomed: doomed('*'), waiting: recorder() } });
  await inbox.api('/handlers/waiting/pause', {});
  for (const eventId of ['a', 'a']) await inbox.send({ eventId });
  await inbox.post('portal', 'held');
  await missign(inbox);
  await eventually(async () => (await inbox.api.items('/jobs?state=dead')).length === 1);
  return inbox;
}

test('metrics count deliveries, attempts, backlog, dead jobs and held deliveries', async () => {
  const text = await scrape(await busyInbox());
  for (const line of [
    ...['accepted', 'duplicate', 'held', 'signature_mismatch'].map(
      (outcome) => `deliveries_total{source="portal",outcome="${outcome}"} 1`,
    ),
    'answer_seconds_count 4',
    'attempts_total{handler="doomed",outcome="dead"} 1',
    'backlog_jobs{handler="waiting"} 1',
    'handler_paused{handler="waiting"} 1',
    'dead_jobs{handler="doomed"} 1',
    'held_deliveries{source="portal"} 1',
  ]) {
    expect(text).toContain(`\nwebhook_inbox_${line}\n`);
  }
  expect(Number(/^webhook_inbox_oldest_job_age_seconds\{handler="waiting"\} (.*)$/m.exec(text)[1])).toBeGreaterThan(0);
});

test.runIf(findProgram('promtool'))(
  'the metrics and the example alert rules pass promtool, and fit each other',
  async () => {
    const text = await scrape(await busyInbox());
    const rules = `${ROOT}docs/alert-rules.yml`;
    execFileSync('promtool', ['check', 'metrics'], { input: text });
    execFileSync('promtool', ['check', 'rules', rules]);
    for (const name of readFileSync(rules, 'utf8').match(/webhook_inbox_\w+/g)) expect(text).toContain(`\n${name}`);
  },
);

test("unsigned junk adds no rows beyond counts, few log lines and no metric's label", async () => {
  const inbox = await startInbox();
  for (let n = 0; n < 300; n++) await (n % 2 ? missign(inbox) : inbox.post(`junk-${n}`, '{}', {}));
  await eventually(
    async () => (await inbox.sql('select sum(count)::int from webhook_inbox.delivery_counts'))[0].sum === 300,
  );

  expect(inbox.logs).toHaveLength(20);
  expect((await inbox.sql('select from webhook_inbox.delivery_counts')).length).toBeLessThanOrEqual(4);
  expect((await inbox.api.items('/events')).length).toBeLessThanOrEqual(1);
  expect(JSON.stringify([inbox.logs, await scrape(inbox), await inbox.api('/status')])).not.toContain('junk');
});
