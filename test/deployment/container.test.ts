import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { CLI, ROOT, ready } from '../support/child.js';
import { findProgram } from '../support/programs.js';
import { launchForTest, logged, makeProject } from '../support/project.js';
import { tempFolder } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const AS_PID_1 = ['--pid', '--fork', '--kill-child'];

describe.runIf(spawnSync('unshare', [...AS_PID_1, 'true']).status === 0)('as the first process of a container', () => {
  async function serve(files = {}) {
    const { cwd, env } = await makeProject(files);
    const running = launchForTest('unshare', [...AS_PID_1, process.execPath, CLI, 'serve'], { cwd, env });
    const { pid } = running.child;
    const terminate = () =>
      process.kill(Number.parseInt(readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8'), 10));
    return Object.assign(running, { terminate });
  }

  test('the service ends on SIGTERM while it is still starting', async () => {
    const neverLoads = `console.log('loading as', process.pid); await new Promise(() => setInterval(() => {}, 1000));`;
    const service = await serve({ 'handlers/slow.ts': `${neverLoads} export default {};` });
    await eventually(() => service.stdout.includes('loading as 1\n'));

    service.terminate();

    await eventually(() => service.ended);
    expect(service.code).toBe(143);
  });

  test('the service stops in good order on SIGTERM once it is ready', async () => {
    const service = await ready(await serve());
    service.terminate();

    expect((await service.exited).code).toBe(0);
    expect(logged(service, 'stopped')).toHaveLength(1);
  });
});

test.runIf(findProgram('docker-compose'))('Compose limits the size of the log of every service', () => {
  const cwd = tempFolder({
    'compose.yaml': readFileSync(`${ROOT}compose.yaml`),
    '.env': 'DOMAIN=hooks.example.com\nPOSTGRES_PASSWORD=secret\n',
  });
  const config = execFileSync('docker-compose', ['config'], { cwd, encoding: 'utf8' });
  const services = /^services:\n((?: .*\n)+)/m
    .exec(config)[1]
    .split(/^ {2}(?=\w)/m)
    .slice(1);

  expect(Object.fromEntries(services.map((text) => [text.split(':')[0], text.includes('max-size')]))).toEqual({
    caddy: true,
    inbox: true,
    postgres: true,
  });
});
