import { appendFileSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, ready } from '../support/child.js';
import { launchForTest, logged } from '../support/project.js';
import { post, SECRETS } from '../support/sender.js';
import { tempFolder, writeFiles } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { sh } from './shell.js';
import { installAsTheTutorialSays, RUN } from './tutorial.js';

const TARBALL = 'webhook-inbox-*.tgz';

async function expectItToWork(cwd) {
  await sh('npm test && npm run typecheck', cwd);
  const env = { ...SECRETS, HOST: '127.0.0.1', PORT: '0', ADMIN_PORT: '0' };
  const service = await ready(launchForTest('node_modules/.bin/webhook-inbox', ['serve'], { cwd, env }));
  expect((await post(service.url, 'talonic', RUN)).status).toBe(200);
  await eventually(() => logged(service, 'saved invoices').length === 1);
  expect((await fetch(`${service.adminUrl}/assets/dashboard.css`)).status).toBe(200);
  await service.kill('SIGTERM');
}

test('the tarball has what runs and not what tests, and passes publint and attw', async () => {
  const folder = tempFolder();
  await sh(
    `npm pack --pack-destination ${folder} && npx publint --strict ${folder}/${TARBALL} && npx attw ${folder}/${TARBALL}`,
    ROOT,
  );
  const listing = await sh(`tar -tzf ${TARBALL}`, folder);

  expect(listing).toMatch(/^package\/dist\/generated\/sql.js$/m);
  expect(listing).not.toMatch(/^package\/(test|bench|src|\.env$|\.data)/m);
});

test("the tutorial's commands make a project that passes its checks, serves, and has the types of its Node", async () => {
  const cwd = await installAsTheTutorialSays({ 'package.json': '{ "type": "module" }' });
  await expectItToWork(cwd);
  const types = JSON.parse(await sh(`npm query '#@types/node'`, cwd));
  expect(types.map(({ version }) => Number.parseInt(version, 10))).toEqual([
    Number.parseInt(process.versions.node, 10),
  ]);

  writeFiles(cwd, { Dockerfile: `${readFileSync(join(cwd, 'Dockerfile'))}# mine\n` });
  const contents = () => ['Dockerfile', '.env', 'package.json'].map((name) => readFileSync(join(cwd, name), 'utf8'));
  const before = contents();
  await sh('npx --offline webhook-inbox init', cwd);
  expect(contents()).toEqual(before);
});

test('they do the same in a CommonJS project', async () => {
  const cwd = await installAsTheTutorialSays({ 'package.json': '{ "type": "commonjs" }' });

  expect(await sh(`node -p "typeof require('webhook-inbox').createInbox"`, cwd)).toBe('function\n');
  expect(readdirSync(join(cwd, 'node_modules/webhook-inbox'))).not.toContain('test');
  await expectItToWork(cwd);
});

test('the compose file is valid, publishes the admin port on loopback only, and takes a DATABASE_URL from .env', async () => {
  const cwd = tempFolder({
    'compose.yaml': readFileSync(`${ROOT}compose.yaml`),
    '.env': 'DOMAIN=hooks.example.com\nPOSTGRES_PASSWORD=secret\n',
  });
  const read = () => sh('unset DATABASE_URL; docker compose config 2>/dev/null || docker-compose config', cwd);
  const config = await read();

  expect(config).toMatch(/DATABASE_URL: postgres:\/\/inbox@postgres\/inbox\n.*PGPASSWORD: secret\n/s);
  expect(config).toMatch(/127\.0\.0\.1:3001:3001|host_ip: 127\.0\.0\.1\s+target: 3001/);
  expect(config).not.toMatch(/5432|published: "?3000/);

  appendFileSync(join(cwd, '.env'), 'DATABASE_URL=postgres://me@db.example.com/mine\n');
  expect(await read()).toContain('DATABASE_URL: postgres://me@db.example.com/mine\n');
});
