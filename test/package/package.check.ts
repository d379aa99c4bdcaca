import { appendFileSync, existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { blocksOf, textOf } from '../docs/pages.js';
import { ROOT, ready } from '../support/child.js';
import { freePort } from '../support/net.js';
import { unprivileged } from '../support/postgres.js';
import { launchForTest, logged } from '../support/project.js';
import { post, SECRETS, talonicBody } from '../support/sender.js';
import { emptyStorage, ON_POSTGRES, tempFolder, writeFiles } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { followDockerfile } from './dockerfile.js';
import { sh } from './shell.js';

const TARBALL = 'webhook-inbox-*.tgz';
const RUN = talonicBody('run.completed', { records: [{ data: { total_amount: 5 } }] });

async function expectItToHandle(command, options, message) {
  const service = await ready(
    launchForTest(command[0], command.slice(1), {
      ...options,
      env: { ...SECRETS, HOST: '127.0.0.1', PORT: '0', ADMIN_PORT: '0', ...options.env },
    }),
  );
  expect((await post(service.url, 'talonic', RUN)).status).toBe(200);
  await eventually(() => logged(service, message).length === 1);
  expect((await fetch(`${service.adminUrl}/assets/dashboard.css`)).status).toBe(200);
  return service;
}

async function expectItsImageToWork(project, message) {
  const image = await followDockerfile(project);
  await sh('chmod -R a+rX .', image.cwd);
  const env = { ...image.env, DATABASE_URL: (await emptyStorage()).databaseUrl, PORT: String(await freePort()) };
  const healthCheck = async () =>
    (await launchForTest(image.HEALTHCHECK[0], image.HEALTHCHECK.slice(1), { env }).exited).code;
  const service = await expectItToHandle(
    [...image.ENTRYPOINT, ...image.CMD],
    { cwd: image.cwd, env, ...unprivileged() },
    message,
  );

  expect(image.USER).toBe('node');
  expect(
    ['node_modules/vitest', 'node_modules/typescript', 'node_modules/@electric-sql/pglite', '.env'].filter((path) =>
      existsSync(join(image.cwd, path)),
    ),
  ).toEqual([]);
  expect(await healthCheck()).toBe(0);
  expect((await service.kill('SIGTERM')).code).toBe(0);
  expect(await healthCheck()).toBe(1);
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

/** Follows the tutorial's first step, in a folder beside a clone. */
async function installAsTheTutorialSays(files) {
  const folder = tempFolder();
  symlinkSync(ROOT, join(folder, 'webhook-inbox'));
  const cwd = join(folder, 'project');
  writeFiles(cwd, files);
  await sh(`${blocksOf(textOf('docs/start/tutorial.md'), 'sh')[0]}\nnpm test\nnpm run typecheck`, cwd);
  return cwd;
}

test("the tutorial's commands make a project that passes its checks, serves, and makes an image", async () => {
  const cwd = await installAsTheTutorialSays({ 'package.json': '{ "type": "module" }' });
  await (await expectItToHandle(['node_modules/.bin/webhook-inbox', 'serve'], { cwd }, 'saved invoices')).kill(
    'SIGTERM',
  );

  writeFiles(cwd, { Dockerfile: `${readFileSync(join(cwd, 'Dockerfile'))}# mine\n` });
  const contents = () => ['Dockerfile', '.env', 'package.json'].map((name) => readFileSync(join(cwd, name), 'utf8'));
  const before = contents();
  await sh('npx --offline webhook-inbox init', cwd);
  expect(contents()).toEqual(before);
  if (ON_POSTGRES) await expectItsImageToWork(cwd, 'saved invoices');
});

test('they do the same in a CommonJS project', async () => {
  const cwd = await installAsTheTutorialSays({ 'package.json': '{ "type": "commonjs" }' });

  expect(await sh(`node -p "typeof require('webhook-inbox').createInbox"`, cwd)).toBe('function\n');
  expect(readdirSync(join(cwd, 'node_modules/webhook-inbox'))).not.toContain('test');
  await expectItToHandle(['node_modules/.bin/webhook-inbox', 'serve'], { cwd }, 'saved invoices');
});

test.runIf(ON_POSTGRES)("the repository's own Dockerfile makes something that runs without root", () =>
  expectItsImageToWork(ROOT, 'handled an event'),
);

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
