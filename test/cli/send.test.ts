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
  await from.api('/emit', { type: 'app:noted', payload: {}, key: 'k' });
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
    stdout: expect.stringMatching(/^2 accepted, 0 duplicate, 0 held, and 1 skipped/),
  });
  expect(await send('b.jsonl')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/line 4 of b.jsonl.*0 accepted, 2 duplicate/s),
  });

  await Promise.all([from.settled(), to.settled()]);
  const seen = ({ events }) => events.map(({ type, rawBody, headers }) => [type, rawBody, headers]).sort();
  expect(seen(received)).toEqual(seen(sent));
  expect(seen(received)[0][2]).toMatchObject({ 'x-github-delivery': 'real' });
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
