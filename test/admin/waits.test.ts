import { expect, test } from 'vitest';
import { RetryLater } from 'webhook-inbox';
import { describeJob } from '../../src/admin/format-timeline.ts';
import { gate, recorder, startInbox, throwing } from '../support/inbox.js';
import { runCli } from '../support/project.js';
import { SECRETS } from '../support/sender.js';
import { ON_POSTGRES, tempFolder } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const HOUR = 3_600_000;

/** Waits until the handler's jobs, oldest first, are described so. */
async function expectJobs({ api }, handler, expected) {
  const described = async () => (await api.items(`/jobs?handler=${handler}`)).reverse().map(describeJob);
  await expect.poll(described, { timeout: 10_000 }).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
}

test('a job says why it waits, and a failed job is not blamed on the rate limit', { tags: 'slow' }, async () => {
  const failing = (options) => throwing(new Error('down'), { on: 'portal:*', retryDelayMs: () => HOUR, ...options });
  const inbox = await startInbox({
    logLevel: 'silent',
    handlers: {
      limited: failing({ rateLimit: { max: 1, perMs: HOUR } }),
      serial: failing({ serialKey: () => 'one' }),
      deferring: throwing(new RetryLater({ delayMs: HOUR }), { on: 'portal:*' }),
      paused: recorder('portal:*'),
      timer: recorder('app:due'),
    },
  });
  await inbox.api('/handlers/paused/pause', {});
  await inbox.api('/emit', { type: 'app:due', key: 1, payload: {}, delayMs: 72 * HOUR });
  for (const n of [1, 2]) await inbox.send({ n });
  const [, first] = await inbox.api.items('/events?source=portal');

  await expectJobs(inbox, 'limited', [/^pending: retry, due in/, /^pending: rate limit/]);
  await expectJobs(inbox, 'serial', [/^pending: retry, due in/, `^pending: serial key, behind ${first.id}`]);
  await expectJobs(inbox, 'deferring', [/its handler asked to wait/, /its handler asked to wait/]);
  await expectJobs(inbox, 'paused', [/its handler is paused/, /its handler is paused/]);
  await expectJobs(inbox, 'timer', [/^scheduled, due in 3 days$/]);
});

test.runIf(ON_POSTGRES)(
  'a job waits behind a cancelled attempt that still has its serial key',
  { tags: 'slow' },
  async () => {
    const { open, opened } = gate();
    const inbox = await startInbox({ handlers: { serial: { on: '*', serialKey: () => 'one', handle: () => opened } } });
    for (const n of [1, 2]) await inbox.send({ n });
    const [, first] = await inbox.api.items('/events');
    await expectJobs(inbox, 'serial', [/^running/, `behind ${first.id}`]);
    await inbox.api('/cancel', { id: first.id, state: 'running' });
    await expectJobs(inbox, 'serial', [/^cancelled/, `behind ${first.id}`]);
    open();
  },
);

test.runIf(ON_POSTGRES)(
  "`show` prints a failed attempt's stack and log, and the API has the log",
  { tags: 'slow' },
  async () => {
    const handle = (_, { log }) => {
      log.warn({ vendor: 'Müller' }, 'looking up\u001b[2J');
      throw new Error('first line\nsecond line');
    };
    const inbox = await startInbox({
      logLevel: 'info',
      handlers: { post: { on: 'portal:*', maxAttempts: 1, handle } },
    });
    await inbox.send();
    const [{ eventId }] = await inbox.settled();
    const { log } = await eventually(async () => (await inbox.api(`/events/${eventId}`)).body.attempts[0]);
    expect(JSON.parse(log.split('\n')[0])).toMatchObject({ vendor: 'Müller' });

    const { stdout } = await runCli(['show', eventId], {
      cwd: tempFolder(),
      env: { ...SECRETS, ADMIN_URL: inbox.adminUrl },
    });
    expect(stdout).toMatch(
      /first line\n +second line\n.*waits.test.ts.*Log:\n +[\d:.]+Z WARN looking up\\u001b\[2J \{"vendor":"Müller"\}\n/s,
    );
  },
);

test("a job says that it waits for its partition's slots or rate limit, and a retry there is still a retry", {
  tags: 'slow',
}, async () => {
  const { open, opened } = gate();
  const partition = (limits) => ({ on: 'portal:*', partition: { key: () => 'one', ...limits } });
  const inbox = await startInbox({
    logLevel: 'silent',
    handlers: {
      full: { ...partition({ concurrency: 1 }), handle: () => opened },
      limited: { ...partition({ rateLimit: { max: 1, perMs: HOUR } }), handle() {} },
      failing: throwing(new Error('down'), { ...partition({ concurrency: 1 }), retryDelayMs: () => HOUR }),
    },
  });
  for (const n of [1, 2, 3]) await inbox.send({ n });
  const [, second, first] = await inbox.api.items('/events?source=portal');

  const behind = ({ id }) => `^pending: partition, behind ${id}`;
  await expectJobs(inbox, 'full', [/^running/, behind(first), behind(first)]);
  await expectJobs(inbox, 'limited', [/^done/, /its partition's rate limit, due in/, behind(second)]);
  await expectJobs(inbox, 'failing', Array(3).fill(/^pending: retry/));
  open();
});
