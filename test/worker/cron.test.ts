import { expect, test } from 'vitest';
import { checkHandlerList } from '../../src/handlers/check.ts';
import { lastTickUpTo, nextTickAfter } from '../../src/handlers/cron.ts';
import { gate, recorder, startInbox } from '../support/inbox.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const YEARLY = '0 0 1 1 *';
const EACH_SECOND = '* * * * * *';
const NEW_YEAR = `${new Date().getUTCFullYear()}-01-01T00:00:00.000Z`;

function cronHandler(cron, options) {
  const times = [];
  return { times, handler: { cron, handle: ({ payload }) => void times.push(payload.scheduledAt), ...options } };
}
const pretendDowntime = (inbox) =>
  inbox.sql(`update webhook_inbox.handlers set ticked_until = now() - interval '5 years'`);
/** Resolves when the worker has asked for its ticks at least once. */
async function afterFirstPoll(inbox) {
  await inbox.api('/emit', { type: 'app:probe', key: String(Math.random()), payload: {} });
  await inbox.settled();
}
const probe = () => recorder('app:probe');

test('after downtime only the latest missed tick runs, for its own handler alone, and it is never missed', async () => {
  const [nightly, other, wildcard] = [cronHandler(YEARLY), cronHandler(YEARLY), recorder(['inbox:*', '*'])];
  const first = await startInbox({ handlers: { nightly: nightly.handler, probe: probe() } });
  await afterFirstPoll(first);
  expect(nightly.times).toEqual([]);
  await pretendDowntime(first);
  await first.stop();

  const handlers = {
    renamed: { ...nightly.handler, formerly: ['nightly'] },
    other: other.handler,
    wildcard,
    probe: probe(),
  };
  const inbox = await startInbox({ storage: first.storage, handlers });
  await afterFirstPoll(inbox);
  for (const handler of ['other', 'wildcard'])
    expect((await inbox.api('/replay', { handler, state: 'missed' })).body.count).toBe(0);
  expect({ nightly: nightly.times, other: other.times, wildcard: wildcard.events }).toEqual({
    nightly: [NEW_YEAR],
    other: [],
    wildcard: [],
  });
  expect(await inbox.api.items('/events?type=inbox:tick')).toMatchObject([{ dedupeKey: `tick:${NEW_YEAR}:nightly` }]);
});

test('the times before an expression was registered are not missed', async () => {
  const first = await startInbox({ handlers: { job: cronHandler(YEARLY).handler, probe: probe() } });
  await afterFirstPoll(first);
  await pretendDowntime(first);
  await first.stop();
  const { times, handler } = cronHandler('0 0 2 1 *');
  await afterFirstPoll(await startInbox({ storage: first.storage, handlers: { job: handler, probe: probe() } }));
  expect(times).toEqual([]);
});

test.runIf(ON_POSTGRES)(
  'replicas make each tick once, and dead and retrying ticks stop no later tick',
  { tags: 'slow' },
  async () => {
    const times = [];
    function handle({ payload }) {
      times.push(payload.scheduledAt);
      throw new Error('no');
    }
    const handlers = {
      dies: { cron: EACH_SECOND, maxAttempts: 1, handle },
      retries: { cron: EACH_SECOND, retryDelayMs: () => 60_000, handle: () => JSON.parse('') },
    };
    const inbox = await startInbox({ handlers });
    await startInbox({ handlers, storage: inbox.storage });
    await eventually(async () => times.length >= 4 && (await inbox.api.items('/jobs?handler=retries')).length >= 4);
    expect(new Set(times).size).toBe(times.length);
  },
);

test('no tick is made while the previous tick runs or the handler is paused, and then the latest is', {
  tags: 'slow',
}, async () => {
  const release = gate();
  const [slow, clock] = [[], cronHandler(EACH_SECOND)];
  const handle = ({ payload }) => slow.push(payload.scheduledAt) && release.opened;
  const inbox = await startInbox({ handlers: { slow: { cron: EACH_SECOND, handle }, clock: clock.handler } });
  const ticks = async () => (await inbox.api.items('/jobs?handler=slow')).length;
  async function letTicksPass() {
    const count = clock.times.length;
    await eventually(() => clock.times.length >= count + 3);
  }
  await letTicksPass();
  expect(await ticks()).toBe(1);

  await inbox.api('/cancel', { handler: 'slow', state: 'running' });
  await letTicksPass();
  expect(await ticks()).toBe(1);

  await inbox.api('/handlers/slow/pause', {});
  release.open();
  await letTicksPass();
  expect(await ticks()).toBe(1);
  const latest = clock.times.at(-1);
  await inbox.api('/handlers/slow/resume', {});
  await eventually(() => slow.length > 1);
  expect(Date.parse(slow[1])).toBeGreaterThanOrEqual(Date.parse(latest));
});

test('when clocks change, a daily time comes once each day', () => {
  function days(expression, from) {
    const rule = { expression, timeZone: 'America/New_York' };
    let time = new Date(from);
    return [1, 2, 3].map(() => {
      time = nextTickAfter(rule, time);
      for (const laterMs of [0, 999, 5_400_000]) expect(lastTickUpTo(rule, new Date(+time + laterMs))).toEqual(time);
      return time.toISOString().slice(5, 16);
    });
  }
  expect(days('30 2 * * *', '2027-03-13T00:00Z')).toEqual(['03-13T07:30', '03-14T07:00', '03-15T06:30']);
  expect(days('30 1 * * *', '2027-11-06T00:00Z')).toEqual(['11-06T05:30', '11-07T05:30', '11-08T06:30']);
});

test.each([
  [
    { cron: '0 2 * *' },
    "must have five fields, or six with the seconds first. For 02:00 every day, write cron: '0 2 * * *'.",
  ],
  [{ cron: '61 * * * *' }, 'cannot be read: Invalid value for minute: 61. For 02:00'],
  [{ cron: '0 0 30 2 *' }, 'names a day that never comes'],
  [{ cron: 5 }, "cron must be a cron expression, such as '0 2 * * *'"],
  [{ cron: YEARLY, timeZone: 'America/New York' }, 'Did you mean "America/New_York"?'],
  [
    { cron: YEARLY, on: '*' },
    "cron cannot go together with on. Keep one of the two, as in { cron: '0 2 * * *', handle }",
  ],
  [{ schedule: YEARLY }, "To run at set times, write cron: '0 2 * * *' in place of on."],
  [{ on: '*', timeZone: 'UTC' }, 'timeZone works only with cron'],
  [{ on: 'inbox:tick' }, 'only a cron handler gets ticks'],
])('%j stops the start and shows a right value', (fields, message) => {
  expect(() => checkHandlerList({ h: { handle() {}, ...fields } })).toThrow(message);
});

test('an expression may be pasted with tabs and spaces', () => {
  const [{ cron }] = checkHandlerList({ h: { cron: ' 0\t2  * * MON-FRI\r\n', handle() {} } });
  expect(cron).toEqual({ expression: '0 2 * * MON-FRI', timeZone: 'UTC' });
});
