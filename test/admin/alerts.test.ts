import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { PermanentError, portal } from 'webhook-inbox';
import { ROOT } from '../support/child.js';
import { recorder, startInbox } from '../support/inbox.js';
import { findProgram } from '../support/programs.js';
import { portalBody, sign } from '../support/sender.js';
import { ON_POSTGRES } from '../support/storage.js';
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

  expect((await inbox.settled()).filter(({ state }) => state === 'dead')).toHaveLength(6);
  expect(alerts.events.map(({ type, payload }) => [type, payload])).toEqual([
    [
      'inbox:job.dead',
      { handler: 'doomed', eventId, eventType: 'portal:extraction', attempts: 1, errorName: 'PermanentError' },
    ],
    ['inbox:delivery.held', { source: 'portal', heldId: (await inbox.api.items('/held'))[0].id, reason: 'invalid' }],
    [
      'inbox:handler.failing',
      { handler: 'doomed', eventId: expect.any(String), eventType: 'inbox:delivery.held', errorName: 'PermanentError' },
    ],
    ['inbox:job.dead', expect.objectContaining({ eventType: 'inbox:delivery.held' })],
    ['inbox:job.dead', expect.objectContaining({ eventType: 'inbox:handler.failing' })],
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

test('a signed delivery that is too large is reported, though others get in', async () => {
  const alerts = recorder('inbox:source.rejecting');
  const inbox = await startInbox({ handlers: { alerts }, maxBodyBytes: 500 });
  await inbox.post('talonic', 'x'.repeat(501), {});
  for (const text of ['', 'x'.repeat(501), '']) await inbox.send({ text });

  await eventually(() => alerts.events.length > 0);
  await inbox.settled();
  expect(alerts.events.map(({ payload }) => payload)).toMatchObject([
    { source: 'portal', reason: 'body_too_large', count: 1, unverified: 0 },
  ]);
});

test('a refusing source is shown, with since when and why, until it accepts a delivery', async () => {
  const inbox = await startInbox();
  const refusing = async () => (await inbox.api('/status')).body.intake.sources[0].refusing;
  await missign(inbox);
  await eventually(refusing);
  await inbox.sql(`update webhook_inbox.sources set refusing_since = '2020-01-01Z'`);
  await inbox.sql('delete from webhook_inbox.delivery_counts');
  await inbox.post('portal', portalBody(), {});

  await eventually(async () => (await refusing()).count === 2);
  expect(await refusing()).toEqual({
    since: '2020-01-01T00:00:00.000Z',
    lastAt: expect.not.stringMatching(/^2020/),
    reason: 'signature_missing',
    mainReason: 'signature_missing',
    count: 2,
  });
  await inbox.send();
  await eventually(async () => (await refusing()) === null);
});

test.runIf(ON_POSTGRES)(
  'a source that is quiet for too long is reported once for each silence, by any replica',
  async () => {
    const alerts = recorder('inbox:source.silent');
    const options = { sources: { portal: { ...portal(), quietMs: 3_600_000 } }, handlers: { alerts } };
    const inbox = await startInbox(options);
    const silence = async () => (await inbox.api('/status')).body.intake.sources[0].silence;
    // A process checks when it starts.
    async function twoHoursLater() {
      await inbox.sql(
        `update webhook_inbox.sources set first_seen_at = first_seen_at - interval '2h',
         last_accepted_at = last_accepted_at - interval '2h', silence_alerted_at = silence_alerted_at - interval '2h'`,
      );
      await Promise.all([1, 2].map(async () => (await startInbox({ ...options, storage: inbox.storage })).stop()));
      return (await inbox.api.items('/events?type=inbox:source.silent')).length;
    }
    await eventually(async () => (await inbox.sql('select from webhook_inbox.sources')).length === 1);
    expect(await silence()).toMatchObject({ exceeded: false, maxSeconds: 3_600 });

    expect([await twoHoursLater(), await twoHoursLater(), (await silence()).exceeded]).toEqual([1, 1, true]);
    await inbox.send();
    await eventually(async () => !(await silence()).exceeded);
    expect(await twoHoursLater()).toBe(2);
    await eventually(() => alerts.events.length >= 2);
    expect(alerts.events.at(-1).payload).toEqual({
      source: 'portal',
      lastAcceptedAt: TIME,
      quietSeconds: expect.any(Number),
    });
  },
);

async function busyInbox() {
  const inbox = await startInbox({
    handlers: { doomed: doomed('*'), waiting: recorder('*', { partition: { key: () => 'a' } }) },
  });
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
