import { describe, expect, test } from 'vitest';
import { talonic } from 'webhook-inbox';
import { recorder, startInbox } from '../support/inbox.js';
import { keysWritten, makeProject, writingHandler } from '../support/project.js';
import { post, talonicBody } from '../support/sender.js';
import { ON_POSTGRES } from '../support/storage.js';
import { API_KEY, extraction, failure, startTalonicApi } from '../support/talonic-api.js';
import { eventually } from '../support/wait.js';

const range = (from, to) => Array.from({ length: to - from + 1 }, (_, n) => from + n);
const timeOf = (n) => extraction(n).created_at;
const completed = (n, id = `real_${n}`) =>
  talonicBody('extraction.complete', { document_id: `doc_${n}`, extraction_id: `ext_${n}` }, { delivery_id: id });

async function startWithApi(extractions, options = {}) {
  const mock = await startTalonicApi({ extractions });
  const handler = recorder('talonic:*');
  const sources = { talonic: talonic({ api: { apiKey: API_KEY, baseUrl: mock.url } }) };
  const inbox = await startInbox({ sources, handlers: { handler }, ...options });
  const catchUp = async (more = {}) =>
    (await inbox.api('/catch-up', { source: 'talonic', since: timeOf(0), ...more })).body;
  const handled = () =>
    handler.events.toSorted((a, b) => a.id.localeCompare(b.id)).map(({ payload }) => payload.data.extraction_id);
  return { mock, handler, inbox, catchUp, handled };
}

test(
  'after an outage, each extraction is handled once, whether it came, was caught up, or comes later',
  { tags: 'slow' },
  async () => {
    const extractions = range(1, 450).map((n) => extraction(n, n === 300 ? { status: 'failed' } : {}));
    const mock = await startTalonicApi({ extractions });
    const project = await makeProject(
      { 'handlers/write.ts': writingHandler() },
      { TALONIC_API_KEY: API_KEY, TALONIC_URL: mock.url },
    );
    const service = await project.serve();
    const run = (...args) => project.run(['catch-up', 'talonic', ...args], { ADMIN_URL: service.adminUrl });
    for (const n of [205, 450]) await post(service.url, 'talonic', completed(n));
    await post(service.url, 'talonic', completed(206), { 'x-talonic-signature': '0'.repeat(64) });

    expect((await run('--since', timeOf(201), '--dry-run')).stdout).toMatch(/Checked 249 .* would make 247 events/);
    expect(mock.requests).toHaveLength(4);
    mock.callsLeft = 2;
    mock.answers.push(failure(503, 'INTERNAL_ERROR'));
    const stopped = await run('--since', timeOf(201), '--reason', 'the outage');
    expect(stopped).toMatchObject({ code: 1, stdout: expect.stringContaining('Made 99 events') });
    expect(mock.requests).toHaveLength(8);

    mock.callsLeft = 3;
    const [, rest] = /429.*\nAfter .*, go on with: webhook-inbox catch-up talonic (.*)/.exec(stopped.stderr);
    expect(await run(...rest.split(' '))).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('Made 148 events'),
    });
    mock.callsLeft = Infinity;
    expect(JSON.parse((await run('--since', timeOf(201), '--json')).stdout)).toMatchObject({ checked: 249, count: 0 });
    expect((await post(service.url, 'talonic', completed(210))).body.status).toBe('duplicate');

    expect(await service.api.items('/held')).toEqual([]);
    await eventually(async () => (await service.api.items('/jobs?state=done&limit=1000')).length === 249);
    expect(await service.api.items('/events?source=talonic&limit=1000')).toHaveLength(249);
    expect(await service.api.items('/audit?action=catch-up')).toMatchObject([
      { count: 0 },
      { count: 148 },
      { count: 99, reason: 'the outage' },
    ]);
    if (!ON_POSTGRES) return;
    const caughtUp = range(201, 449).filter((n) => n !== 205 && n !== 300);
    expect(await keysWritten(project)).toEqual([...caughtUp.map((n) => `caught-up:ext_${n}`), 'real_205', 'real_450']);
  },
  120_000,
);

describe.runIf(ON_POSTGRES)('catch-up', () => {
  test('makes marked events oldest first, past the size of a step, and only for the stretch asked for', {
    tags: 'slow',
  }, async () => {
    const { inbox, handler, catchUp, handled } = await startWithApi(range(1, 5_300).map((n) => extraction(n)));
    expect(await catchUp({ since: timeOf(11), until: timeOf(611) })).toMatchObject({ count: 600, nextCursor: null });
    await inbox.settled();
    expect(handled()).toEqual(range(11, 610).map((n) => `ext_${n}`));
    expect(handler.events.find(({ dedupeKey }) => dedupeKey === 'caught-up:ext_11').payload).toMatchObject({
      caught_up: true,
      data: { document_id: 'doc_11', filename: 'invoice-11.pdf' },
    });

    const first = await catchUp({ dryRun: true });
    const second = await catchUp({ dryRun: true, cursor: first.nextCursor });
    expect([first.checked, first.count + second.count, second.nextCursor]).toEqual([5_000, 4_700, null]);
  });

  test('races with itself and with real deliveries on another replica, and makes one event for each', async () => {
    const extractions = [];
    const { inbox, catchUp } = await startWithApi(extractions);
    const other = await startWithApi(extractions, { storage: inbox.storage });
    for (let from = 1; from < 200; from += 20) {
      const some = range(from, from + 19);
      extractions.push(...some.map((n) => extraction(n)));
      const deliver = async (n) => {
        await new Promise((resolve) => setTimeout(resolve, (n % 20) * 2));
        return (await other.inbox.post('talonic', completed(n))).status;
      };
      const [answers] = await Promise.all([Promise.all(some.map(deliver)), catchUp(), other.catchUp()]);
      expect(new Set(answers)).toEqual(new Set([200]));
    }
    const events = await inbox.api.items('/events?source=talonic&limit=1000');
    const numbers = events.map(({ dedupeKey }) => Number(/\d+/.exec(dedupeKey)));
    expect(numbers.sort((a, b) => a - b)).toEqual(range(1, 200));
    expect(await inbox.api.items('/held')).toEqual([]);
  });

  test('does not bring back what was erased, and nor does a copy of the real delivery', async () => {
    const { inbox, catchUp, handled } = await startWithApi([extraction(1)]);
    await inbox.post('talonic', completed(1, 'a'));
    await inbox.settled();
    await inbox.api('/erase', { containing: 'doc_1' });

    expect(await catchUp()).toMatchObject({ checked: 1, count: 0 });
    expect((await inbox.post('talonic', completed(1, 'b'))).body.status).toBe('duplicate');
    expect(handled()).toEqual(['ext_1']);
  });

  test('knows the events stored before the upgrade, and does not reach past a body that was gone by then', {
    tags: 'slow',
  }, async () => {
    const { inbox, catchUp, handled } = await startWithApi(range(1, 6).map((n) => extraction(n)));
    // They are marked as not indexed only afterwards, so that the background pass finds history and not new rows.
    await inbox.sql(
      `insert into webhook_inbox.events (id, key_hash, size, source, type, dedupe_key, body_hash, body, erased_by, indexed)
       values (webhook_inbox.id_at($1), gen_random_uuid(), 1, 'talonic', $4, 'real_2', '', null, 'retention', true),
         (webhook_inbox.id_at($2), webhook_inbox.hash_key('talonic:real_4'), 1, 'talonic', $4, 'real_4', '', $3, null, true)`,
      [timeOf(2), timeOf(4), Buffer.from(completed(4)), 'talonic:extraction.complete'],
    );
    await inbox.sql(
      `update webhook_inbox.events set indexed = false;
       update webhook_inbox.backfill set upgrade_id = webhook_inbox.id_at(now()), before_id = webhook_inbox.id_at(now())`,
    );

    const step = await eventually(async () => {
      const answer = await catchUp();
      return answer.error?.code !== 'indexing' && answer;
    });
    expect(step).toMatchObject({ shortened: true, checked: 4, count: 3 });
    await inbox.settled();
    expect(handled()).toEqual(['ext_3', 'ext_5', 'ext_6']);
  });

  test('names what is missing or refused', async () => {
    const { mock, inbox, catchUp } = await startWithApi([]);
    const keyless = await startInbox({ storage: inbox.storage });
    const refusal = async (body) => (await keyless.api('/catch-up', body)).body.error.message;

    expect(await refusal({ source: 'talonic', since: '1d' })).toContain("The service's TALONIC_API_KEY is not set");
    expect(await refusal({ source: 'portal', since: '1d' })).toContain('These can be caught up: talonic');
    expect(await refusal({ source: 'talonic' })).toContain('since');
    mock.answers.push(failure(401, 'UNAUTHORIZED'));
    expect((await catchUp()).interrupted).toMatchObject({ retryable: false, message: expect.stringContaining('401') });
  });
});
