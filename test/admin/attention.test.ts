import { expect, test } from 'vitest';
import { PermanentError, RetryLater } from 'webhook-inbox';
import { recorder, startInbox, throwing } from '../support/inbox.js';
import { makeProject, runCli } from '../support/project.js';
import { portalBody, SECRETS, sign } from '../support/sender.js';
import { ON_POSTGRES, tempFolder } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { overviewOf, statusOf } from './status.js';

const SLOW = { tags: 'slow' };
const TIME = expect.stringMatching(/^\d{4}-.*Z$/);
const concernsOf = async (inbox, kind) => (await statusOf(inbox)).attention.filter((each) => each.kind === kind);
const listed = (inbox, kind) => eventually(async () => (await concernsOf(inbox, kind))[0]);
const unlisted = (inbox, kind) => eventually(async () => (await concernsOf(inbox, kind)).length === 0);

test('a failing handler is in the status and the metrics, until an attempt succeeds', SLOW, async () => {
  let isBroken = true;
  const handle = () => isBroken && Promise.reject(new Error('private'));
  const save = { on: '*', handle, retryDelayMs: (attempt) => (attempt < 3 ? 0 : 3_600_000) };
  const inbox = await startInbox({ handlers: { "Bob's save": save } });
  const metric = async () =>
    /handler_failing\{.*\} (\d)/.exec(await (await fetch(`${inbox.adminUrl}/metrics`)).text())[1];
  await inbox.send();

  expect(await listed(inbox, 'failing')).toMatchObject({
    level: 'problem',
    since: TIME,
    command: `webhook-inbox jobs --handler 'Bob'\\''s save'`,
  });
  expect((await statusOf(inbox)).handlers).toMatchObject([{ state: 'failing', failingSince: TIME }]);
  expect(await metric()).toBe('1');
  expect(await overviewOf(inbox)).toContain('data-state="failing"');

  isBroken = false;
  await inbox.api('/retry', {});
  await unlisted(inbox, 'failing');
  expect(await statusOf(inbox)).toMatchObject({ attention: [], handlers: [{ state: 'active', failingSince: null }] });
  expect(await metric()).toBe('0');
});

test('a pause is listed with who made it, even while no job waits', async () => {
  const handlers = {
    gone: throwing(new PermanentError('410', { pauseHandler: true })),
    busy: throwing(new RetryLater({ delayMs: 3_600_000, pauseHandler: true })),
    idle: recorder('talonic:*'),
  };
  const inbox = await startInbox({ handlers });
  for (const path of ['gone/pause', 'gone/resume', 'idle/pause']) await inbox.api(`/handlers/${path}`, {});
  await inbox.send();

  await eventually(async () => (await concernsOf(inbox, 'paused')).length === 3);
  expect(await concernsOf(inbox, 'paused')).toMatchObject([
    { level: 'problem', since: TIME, text: expect.stringMatching(/^gone paused itself.* 0 jobs waiting/) },
    {
      level: 'warning',
      since: TIME,
      text: expect.stringMatching(/^busy paused itself/),
      fix: expect.stringMatching(/resumes in/),
    },
    { level: 'warning', since: TIME, text: expect.stringMatching(/^idle has been paused by admin since/) },
  ]);
});

test('a delivery that was too large stays listed for a day, although later ones get in', SLOW, async () => {
  const inbox = await startInbox({ maxBodyBytes: 500 });
  for (const text of ['x'.repeat(501), '']) await inbox.send({ text });
  await eventually(async () => (await statusOf(inbox)).sources[0].accepted === 1);

  expect((await statusOf(inbox)).attention).toMatchObject([
    { kind: 'lost', level: 'problem', source: 'portal', since: TIME, fix: expect.stringContaining('MAX_BODY_BYTES') },
  ]);
  await inbox.sql(`update webhook_inbox.delivery_counts set minute = minute - interval '25 hours'`);
  expect((await statusOf(inbox)).attention).toEqual([]);
});

test('a group that timed out is listed until its parts come', SLOW, async () => {
  const inbox = await startInbox({ groupTimeoutSeconds: 1 });
  const part = (index) =>
    inbox.send({ extractionGroupId: 'zip', extractionGroupIndex: index, extractionGroupTotal: 2 });
  await part(0);
  expect(await listed(inbox, 'timed_out')).toMatchObject({
    source: 'portal',
    since: TIME,
    text: expect.stringContaining('has 1 group '),
  });
  await part(1);
  expect(await concernsOf(inbox, 'timed_out')).toEqual([]);
});

test('an emitted type that no handler subscribes to is named, with the nearest type that has a handler', async () => {
  const inbox = await startInbox({
    handlers: { post: recorder(['app:invoice.saved', 'app:row.*']), all: recorder('*') },
  });
  for (const type of ['app:invoice.saved', 'app:invoice.save', 'app:row.found', 'app:old'])
    await inbox.api('/emit', { type, payload: {}, key: 1 });
  await inbox.sql(
    `update webhook_inbox.events set id = webhook_inbox.id_at(now() - interval '8 days') where type = 'app:old'`,
  );

  expect((await statusOf(inbox)).attention).toMatchObject([
    {
      kind: 'unhandled',
      type: 'app:invoice.save',
      since: TIME,
      text: expect.stringContaining('Did you mean "app:invoice.saved"?'),
    },
  ]);
});

test('one unsigned request does not replace the advice for refusals under a wrong key', SLOW, async () => {
  const alerts = recorder('inbox:source.rejecting');
  const inbox = await startInbox({ handlers: { alerts } });
  const refuse = async (wrongKeys) => {
    for (let n = 0; n < wrongKeys; n++) await inbox.post('portal', portalBody(), { 'x-signature': sign('other') });
    await inbox.post('portal', '{}', {});
  };
  await refuse(2);
  await eventually(() => alerts.events.length === 1);
  await refuse(3);
  await eventually(async () => (await statusOf(inbox)).intake.sources[0].refusing.count === 7);

  expect(alerts.events[0].payload.reason).toBe('signature_mismatch');
  expect(await concernsOf(inbox, 'refusing')).toMatchObject([
    {
      text: expect.stringMatching(/main cause: the signature matches no key.*The last.*there is no signature/),
      fix: expect.stringContaining('Copy the whole key'),
    },
  ]);
});

test.runIf(ON_POSTGRES)('status, doctor and the Overview show the same list', SLOW, async () => {
  const inbox = await startInbox({ handlers: { save: throwing(new PermanentError('no')) } });
  const cwd = tempFolder({ 'handlers/save.ts': `export default { on: '*', handle() {} };` });
  const env = { ...SECRETS, ADMIN_URL: inbox.adminUrl, DATABASE_URL: inbox.storage.databaseUrl };
  const views = async () => [
    ...(await Promise.all(['status', 'doctor'].map(async (command) => (await runCli([command], { cwd, env })).stdout))),
    await overviewOf(inbox),
  ];
  for (const view of await views()) expect(view).toContain('Nothing needs attention.');

  for (let n = 0; n < 3; n++) await inbox.send();
  await inbox.post('portal', 'not JSON');
  await inbox.api('/emit', { type: 'app:lost', payload: {}, key: 1 });
  await inbox.settled();
  const { attention } = await statusOf(inbox);
  expect(attention.map(({ kind }) => kind)).toEqual(['failing', 'dead', 'held', 'unhandled']);
  for (const view of await views())
    for (const { text } of attention) expect(view).toContain(text.slice(0, text.indexOf(' (')));
  // A problem would make doctor exit with 1, and so stop the deploy of the fix.
  expect((await runCli(['doctor'], { cwd, env })).stdout).toMatch(/^warning +save has 3 dead jobs/m);
});

test(
  'on the embedded database, doctor gets the list from the running service',
  SLOW,
  async () => {
    const project = await makeProject({}, { DATABASE_URL: '' });
    const service = await project.serve();
    await service.api('/emit', { type: 'app:lost', payload: {}, key: 1 });
    const doctor = () => project.run(['doctor'], { ADMIN_URL: service.adminUrl });

    expect((await doctor()).stdout).toContain('app:lost has been emitted');
    await service.kill('SIGTERM');
    expect(await doctor()).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('Only the running service can say'),
    });
  },
  120_000,
);
