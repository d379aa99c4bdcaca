import { json } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { CLI, ready } from '../support/child.js';
import { startMock } from '../support/inbox.js';
import { findProgram } from '../support/programs.js';
import { launchForTest, logged, makeProject } from '../support/project.js';
import { portalBody, post } from '../support/sender.js';
import { ON_POSTGRES, writeFiles } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const handlerFile = (step, options = 'retryDelayMs: () => 3_600_000') => ({
  'handlers/save.ts': `export default { on: '*', ${options},
    async handle(event, { db, log }) {
      ${step};
      log.info({ saved: event.id }, 'it worked');
    } };`,
});
const THROWS = "throw new TypeError('No rate for EUR.\\n\\u001b[2Jsecond line')";

// `script` gives the service a terminal. These options are those of Linux.
test.runIf(process.platform === 'linux' && findProgram('script'))(
  'a user breaks a handler, reads why in the terminal, fixes it, and the same event succeeds without a command',
  async () => {
    const { cwd, env } = await makeProject(handlerFile(THROWS));
    const command = `exec '${process.execPath}' '${CLI}' serve --watch`;
    const terminal = launchForTest('script', ['-qfec', command, '/dev/null'], { cwd, env: { ...env, NO_COLOR: '1' } });
    const shown = (pattern) => eventually(() => pattern.exec(terminal.stdout.replaceAll('\r', '')), 60_000);
    const [, url] = await shown(/ready .*"url":"(.*?)"/);
    await post(url, 'portal', portalBody());

    const [, eventId, error] = await shown(/attempt failed .*"eventId":"(\d+)".*\n((?: {4}.*\n)+)/);
    expect(error.split('\n')).toEqual([
      '    TypeError: No rate for EUR.',
      '    \\u001b[2Jsecond line',
      expect.stringMatching(/^ {8}at .*\(handlers\/save\.ts:3:\d+\)$/),
      '',
    ]);

    writeFiles(cwd, handlerFile(''));
    await shown(new RegExp(`it worked .*"saved":"${eventId}"`));
    terminal.child.stdin.write('\x03');
    await terminal.exited;
  },
  180_000,
);

test.runIf(ON_POSTGRES)('in production, the log has no message, but a command that shows it', async () => {
  const project = await makeProject(handlerFile(THROWS));
  const service = await project.serve();
  await service.send();
  const { error } = await eventually(() => logged(service, 'attempt failed')[0]);
  expect(service.stdout).not.toContain('No rate');

  const [, ...args] = error.see.split(' ');
  await eventually(async () => (await service.api.items('/jobs'))[0].error);
  expect((await project.run(args, { ADMIN_URL: service.adminUrl })).stdout).toContain('No rate for EUR.');

  await service.kill('SIGTERM');
  const restarted = await project.serve();
  const [{ dueAt }] = await restarted.api.items('/jobs');
  expect(Date.parse(dueAt) - Date.now()).toBeGreaterThan(3_000_000);
});

test('under --watch, a promise that is left rejected is logged with its handler, event and message', async () => {
  const project = await makeProject(handlerFile("Promise.reject(new Error('Forgot await.'))"));
  const service = await project.serve({}, ['--watch']);
  await service.send();

  const line = await eventually(() => logged(service, 'a promise was left rejected')[0]);
  const [{ id }] = await service.api.items('/events');
  expect(line).toMatchObject({ handler: 'save', eventId: id, error: { message: 'Forgot await.' } });
  await service.kill('SIGTERM');
});

test('a restart suggests a first event only while there is none', async () => {
  const project = await makeProject(handlerFile(''), { DATABASE_URL: '' });
  const service = await project.serve({}, ['--watch']);
  await service.send();
  writeFiles(project.cwd, handlerFile('// Edited'));
  await ready(service, 2);

  expect(service.stdout.match(/Send a first event/g)).toHaveLength(1);
  await service.kill('SIGTERM');
}, 180_000);

test('on default settings, a failing handler reaches the chat within two minutes, even just after another alert', async () => {
  const texts = [];
  const chat = await startMock(async (request, response) => {
    texts.push(((await json(request)) as { text: string }).text);
    response.end();
  });
  const project = await makeProject(
    {
      ...handlerFile(THROWS, "name: 'save'"),
      'handlers/alert.ts': `import { notify } from 'webhook-inbox/recipes';
        export default notify({ url: process.env.CHAT_URL });`,
    },
    { CHAT_URL: chat.url },
  );
  const service = await project.serve();
  await post(service.url, 'portal', 'not JSON');
  await eventually(() => texts.length === 1);

  await service.send();
  await eventually(() => texts.length === 2, 120_000);
  expect(texts[1]).toContain('The handler `save` is failing. Its last attempt threw `TypeError`');
  expect(texts[1]).not.toContain('No rate');
}, 180_000);
