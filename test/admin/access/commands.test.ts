import { expect, test } from 'vitest';
import { makeProject, runCli } from '../../support/project.js';
import { tempFolder } from '../../support/storage.js';
import { MARKER, PLANTED, startPlanted, TOKENS } from './planted.js';

test('commands show a token what its level may see, and say who can do the rest', { tags: 'slow' }, async () => {
  const { adminUrl, ids } = await startPlanted();
  const run = (level, line) =>
    runCli(line.split(' '), { cwd: tempFolder(), env: { ADMIN_URL: adminUrl, ADMIN_TOKEN: TOKENS[level] } });
  const looking = ['status', 'events', 'jobs', 'dead', 'held', 'groups', 'audit', 'find return-1'];
  for (const line of [...looking, `show ${ids.event}`, `show ${ids.invalid}`, `show ${ids.event} --json`]) {
    const { code, stdout } = await run('viewer', line);
    expect({ line, code, stdout }).toEqual({ line, code: 0, stdout: expect.stringMatching(/\d/) });
    expect(stdout).not.toMatch(new RegExp(`${MARKER}|undefined|valid at the last check`));
  }
  expect((await run('viewer', `show ${ids.event}`)).stderr).toContain('Only readers and operators see payloads');

  for (const [level, line, message] of [
    [
      'viewer',
      `show ${ids.event} --raw`,
      "Only a reader or an operator may get an event's exact bytes. You are vera, a viewer.",
    ],
    ['viewer', 'events --containing 078', 'Only a reader or an operator may use the filter "containing"'],
    ['viewer', 'export', 'Only a reader or an operator may export'],
    ['reader', 'replay --yes', 'Only an operator may'],
    ['reader', 'pause file', 'You are rita, a reader. Ask an operator to do it.'],
  ])
    expect(await run(level, line)).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining(message) });

  expect((await run('reader', `show ${ids.event}`)).stdout).toContain(PLANTED.body);
  expect((await run('viewer', `audit --action read --id ${ids.event}`)).stdout).toMatch(
    new RegExp(`rita +read the body of ${ids.event}`),
  );
});

const LONG = 'a-token-of-thirty-two-characters';

test('tokens that are ambiguous, nameless or too short for the internet stop the start', { tags: 'slow' }, async () => {
  const project = await makeProject({}, { ADMIN_PATH: '/admin', ADMIN_TOKEN: LONG });
  const { code, stderr } = await project.start({
    READER_TOKEN_ANA: `${LONG}-2`,
    VIEWER_TOKEN_ANA: `${LONG}-2`,
    VIEWER_TOKEN_BOB: LONG,
    VIEWER_TOKEN_CAL: 'short',
    READER_TOKEN: `${LONG}-3`,
  }).exited;

  expect(code).toBe(1);
  for (const problem of [
    'VIEWER_TOKEN_ANA is the same as READER_TOKEN_ANA',
    'VIEWER_TOKEN_BOB is the same as ADMIN_TOKEN',
    'VIEWER_TOKEN_CAL must have at least 32 characters',
    'READER_TOKEN needs the name of its holder',
  ])
    expect(stderr).toContain(problem);
  expect(stderr).not.toContain(LONG);
});

test("a viewer's token alone, from a file, opens ADMIN_PATH and its metrics", { tags: 'slow' }, async () => {
  const project = await makeProject({ token: `${LONG}\n` }, { ADMIN_PATH: '/admin', ADMIN_TOKEN: '' });
  const { url } = await project.serve({ VIEWER_TOKEN_PROMETHEUS_FILE: 'token' });
  const status = async (path, token) =>
    (await fetch(`${url}/admin${path}`, { headers: { authorization: `Bearer ${token}` } })).status;

  expect({
    metrics: await status('/metrics', LONG),
    wrongToken: await status('/metrics', 'wrong'),
    status: await status('/api/status', LONG),
    export: await status('/api/export', LONG),
  }).toEqual({ metrics: 200, wrongToken: 401, status: 200, export: 403 });
});
