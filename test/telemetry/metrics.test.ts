import { expect, test } from 'vitest';
import { talonic } from '../../src/index.js';
import { textOf } from '../docs/pages.js';
import { recorder, startInbox } from '../support/inbox.js';
import { portalBody, sign } from '../support/sender.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const scrapeText = async (inbox) => (await fetch(`${inbox.adminUrl}/metrics`)).text();
const scrape = async (inbox) =>
  Object.fromEntries(
    [...(await scrapeText(inbox)).matchAll(/^webhook_inbox_(\S+) (.*)$/gm)].map(([, series, value]) => [
      series,
      Number(value.replace('Inf', 'Infinity')),
    ]),
  );

test('every metric is there from the start, at zero, and is in the manual', async () => {
  const inbox = await startInbox({ handlers: { pay: recorder() }, retentionDays: 30 });

  expect(await scrape(inbox)).toMatchObject({
    database_up: 1,
    retention_spared_bodies: 0,
    awaiting_first_worker: 0,
    'deliveries_total{source="portal",outcome="signature_mismatch"}': 0,
    'deliveries_total{source="(unknown)",outcome="unknown_source"}': 0,
    'attempts_total{handler="pay",outcome="dead"}': 0,
    'dead_jobs{handler="pay"}': 0,
    'unverified_dropped_total{source="portal"}': 0,
    'unverified_expiry_timestamp_seconds{source="portal"}': Infinity,
  });
  const names = (await scrapeText(inbox)).match(/(?<=^# TYPE webhook_inbox_)\w+/gm);
  const firstCells = textOf('docs/reference/metrics.md')
    .match(/^\| `[a-z].*?\|/gm)
    .join();
  expect(firstCells.match(/\w+/g).sort()).toEqual(names.sort());
});

test.runIf(ON_POSTGRES)('unverified deliveries, refusals and silence show by source', async () => {
  const inbox = await startInbox({ sources: { talonic: talonic({ quietMs: 1000 }) } });
  const body = portalBody();
  await inbox.post('portal', body, { 'x-signature': sign(body, 'another key') });

  const expected = {
    'unverified_deliveries{source="portal"}': 1,
    'unverified_bytes{source="portal"}': Buffer.byteLength(body),
    'source_refusing{source="portal"}': 1,
    'source_refusing{source="talonic"}': 0,
    'source_silent{source="portal"}': 0,
    'source_silent{source="talonic"}': 1,
  };
  await expect.poll(() => scrape(inbox), { timeout: 20_000 }).toMatchObject(expected);
  const expiry = (await scrape(inbox))['unverified_expiry_timestamp_seconds{source="portal"}'];
  expect((expiry - Date.now() / 1000) / 86_400).toBeCloseTo(7, 1);
});

test.runIf(ON_POSTGRES)('a timer is no backlog, and jobs behind a rate limit say so', async () => {
  const inbox = await startInbox({
    handlers: {
      slow: recorder('portal:*', { rateLimit: { max: 1, perMs: 3_600_000 } }),
      start: { on: 'portal:*', handle: (_event, { emit }) => emit('app:due', {}, { delayMs: 3_600_000 }) },
      later: recorder('app:due'),
    },
  });
  await Promise.all([inbox.send(), inbox.send()]);

  await expect
    .poll(() => scrape(inbox), { timeout: 20_000 })
    .toMatchObject({
      'scheduled_jobs{handler="later"}': 2,
      'backlog_jobs{handler="later"}': 0,
      'oldest_job_age_seconds{handler="later"}': 0,
      'handler_rate_limited{handler="later"}': 0,
      'backlog_jobs{handler="slow"}': 1,
      'handler_rate_limited{handler="slow"}': 1,
    });
});

test.runIf(ON_POSTGRES)(
  'a receiver says that it awaits its first worker, and a worker counts no deliveries',
  async () => {
    const receiver = await startInbox({ role: 'receiver' });
    expect((await scrape(receiver)).awaiting_first_worker).toBe(1);

    const worker = await startInbox({ role: 'worker', storage: receiver.storage, handlers: { pay: recorder() } });
    await eventually(async () => (await scrape(receiver)).awaiting_first_worker === 0);
    // The rule WebhookInboxDown relies on this.
    expect(Object.keys(await scrape(worker)).join()).not.toContain('deliveries_total');
  },
);
