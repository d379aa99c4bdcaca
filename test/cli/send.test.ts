import { expect, test } from 'vitest';
import { recorder, startInbox } from '../support/inbox.js';
import { deliver, newKeys, presets, requestOf } from '../support/presets.js';
import { makeProject, runCli } from '../support/project.js';
import { portalBody, SECRETS, sign } from '../support/sender.js';
import { tempFolder, writeFiles } from '../support/storage.js';

const presetFile = (name) => `import { ${name} } from 'webhook-inbox'; export default ${name}();`;

test('an export is sent again with its exact bytes and headers, once, even as PowerShell saves it', async () => {
  const { keys } = newKeys();
  const options = {
    sources: { github: presets.github },
    keys: { portal: SECRETS.WEBHOOK_PRIVATE_KEY, github: keys.github },
  };
  const [sent, received] = [recorder(), recorder()];
  const from = await startInbox({ ...options, handlers: { sent } });
  const to = await startInbox({ ...options, handlers: { received } });
  await from.post('portal', `\ufeff${portalBody({ metadata: 'a\u2028b é' })}\r\n`);
  await deliver(from.url, requestOf('github:push', keys.github, { headers: { 'x-github-delivery': 'real' } }));
  const cwd = tempFolder({ 'sources/github.ts': presetFile('github') });
  const env = { ...SECRETS, GITHUB_WEBHOOK_SECRET: keys.github, ADMIN_URL: from.adminUrl };
  const { stdout: lines } = await runCli(['export'], { cwd, env });
  writeFiles(cwd, {
    'a.jsonl': lines,
    'b.jsonl': Buffer.from(`\ufeff${lines.replaceAll('\n', '\r\n')}{"cut`, 'utf16le'),
  });
  const send = (file) => runCli(['send', file, '--url', to.url], { cwd, env });

  expect(await send('a.jsonl')).toMatchObject({
    code: 0,
    stdout: '2 accepted, 0 duplicate, 0 held.\n',
  });
  expect(await send('b.jsonl')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/line 3 of b.jsonl.*0 accepted, 2 duplicate/s),
  });

  await Promise.all([from.settled(), to.settled()]);
  const seen = ({ events }) => events.map(({ type, rawBody, headers }) => [type, rawBody, headers]).sort();
  expect(seen(received)).toEqual(seen(sent));
  expect(seen(received)[0][2]).toMatchObject({ 'x-github-delivery': 'real' });
});

test("an export brings back held deliveries and the app's own emits and timers, or send says what is missing", async () => {
  const plan = { on: 'portal:*', handle: (_event, { emit }) => emit('app:remind', {}, { delayMs: 3_600_000 }) };
  const from = await startInbox({ handlers: { plan } });
  const to = await startInbox({ handlers: { plan } });
  for (const amount of [1, 2]) await from.send({ eventId: 'same', amount });
  await from.post('portal', 'not JSON');
  await from.settled();
  for (const n of [1, 2]) await from.api('/emit', { type: 'app:paid', payload: { n }, key: 'a:"b' });
  await from.api('/emit', { type: 'app:due', payload: {}, key: 7, delayMs: 3_600_000 });
  const cwd = tempFolder();
  const cli = (...args) => runCli(args, { cwd, env: { ...SECRETS, ADMIN_URL: from.adminUrl } });
  const { stdout: lines } = await cli('export');
  writeFiles(cwd, {
    'all.jsonl': lines,
    'orphan.jsonl': lines.split('\n').find((line) => line.includes('app:remind')),
  });
  const contentOf = async (inbox) => ({
    held: (await inbox.api.items('/held')).map(({ source, reason }) => `${source} ${reason}`),
    keys: (await inbox.api.items('/events?source=app'))
      .map(({ type, dedupeKey }) => (type === 'app:remind' ? type : dedupeKey))
      .sort(),
  });
  const dueTimeIn = async (inbox) => Date.parse((await inbox.api.items('/events?type=app:due'))[0].notBefore);

  const refused = (fix) => ({ code: 1, stderr: expect.stringContaining(fix) });
  expect(await cli('send', 'all.jsonl', '--url', to.url)).toMatchObject(refused('--admin-url'));
  expect(await cli('send', 'orphan.jsonl', '--url', to.url)).toMatchObject(refused('are not in the file'));
  expect(await cli('send', 'all.jsonl', '--url', to.url, '--admin-url', to.adminUrl)).toMatchObject({ code: 0 });
  await to.settled();
  expect(await contentOf(to)).toEqual({
    held: ['app conflict', 'portal invalid', 'portal conflict'],
    keys: ['app:remind', 'due:7', 'paid:a:"b'],
  });
  expect(Math.abs((await dueTimeIn(to)) - (await dueTimeIn(from)))).toBeLessThan(2_000);
});

test('send emits an app event, and posts under a URL token without showing it', async () => {
  const token = 't'.repeat(32);
  const project = await makeProject(
    { 'handlers/all.ts': `export default { on: 'app:*', handle() {} };`, 'row.json': '{"id":900000000000000001}' },
    { TALONIC_WEBHOOK_SECRET: '', TALONIC_URL_TOKEN: token, DATABASE_URL: '' },
  );
  const inbox = await startInbox({ handlers: { all: recorder('app:*') } });
  const env = { ADMIN_URL: inbox.adminUrl };

  const emit = async () =>
    JSON.parse((await project.run(['send', 'app:row.saved', 'row.json', '--key', 'k'], env)).stdout).status;
  expect([await emit(), await emit()]).toEqual(['accepted', 'duplicate']);

  await inbox.stop();
  const { code, stderr } = await project.run(['send', 'talonic:job.failed', '--url', inbox.url]);
  expect([code, stderr]).toEqual([1, expect.stringContaining('/webhooks/talonic/<token>')]);
});

test('doctor names the key of a sender that signs a time in another header, however old it is', async () => {
  const cwd = tempFolder({ 'sources/slack.ts': presetFile('slack'), body: 'command=%2Fa' });
  const pasted = `X-Slack-Signature: v0=${sign('v0:5:command=%2Fa', 'secret')}\r\nX-Slack-Request-Timestamp: 5`;
  const { stdout } = await runCli(['doctor', '--body', 'body', '--signature', pasted], {
    cwd,
    env: { SLACK_SIGNING_SECRET: 'secret' },
  });
  expect(stdout).toContain('SLACK_SIGNING_SECRET signed this body');
});
