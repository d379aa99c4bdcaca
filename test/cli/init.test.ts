import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PRESETS } from '../../src/sources/presets/catalog.js';
import { findProgram } from '../support/programs.js';
import { logged, makeProject, runCli } from '../support/project.js';
import { tempFolder, writeFiles } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const PRIVATE = [
  '.env.production',
  '.data/keys.json',
  'inbox.dump',
  'backups/inbox.dump.partial',
  'privkey.pem',
  'certs/tls.key',
  'events.jsonl',
  'files/w2.pdf',
  'reports/cash-flow.xlsx',
  'secrets/database-url',
];
const PUBLIC = ['.env.example', 'database-ca.crt', 'src/reports/index.ts', 'src/files/index.ts'];

const init = (cwd, ...args) => runCli(['init', ...args], { cwd });
const read = (cwd, name) => readFileSync(join(cwd, name), 'utf8');
const git = (cwd, ...args) => execFileSync('git', args, { cwd, encoding: 'utf8', stdio: 'pipe' });

test.runIf(findProgram('git')).each([
  ['no .gitignore', {}],
  ['one with no last line break', { '.gitignore': 'dist\r\n!.env.example\r\n.env.local' }],
  ['one saved as UTF-16', { '.gitignore': Buffer.from('\ufeffdist\r\n', 'utf16le') }],
])('in a project with %s, git takes no secret or payload after init', async (_name, files) => {
  const cwd = tempFolder({ ...files, 'dist/a.js': '' });
  git(cwd, 'init');
  await init(cwd);
  writeFiles(cwd, Object.fromEntries([...PRIVATE, ...PUBLIC].map((name) => [name, 'x'])));
  git(cwd, 'add', '-A');
  const staged = git(cwd, 'ls-files').split('\n');

  expect(read(cwd, '.env')).toMatch(/^ADMIN_TOKEN=\w{48}$/m);
  expect(['.env', ...PRIVATE, ...PUBLIC].filter((name) => staged.includes(name))).toEqual(PUBLIC);
  expect(staged.includes('dist/a.js')).toBe(!('.gitignore' in files));
});

test("init adds to Docker's and npm's ignore files in their own syntax, once, and keeps the app's files", async () => {
  const cwd = tempFolder({
    '.dockerignore': 'dist',
    'Dockerfile.dockerignore': '',
    '.npmignore': 'test\n',
    'docker-compose.yml': 'services: {}',
    'package.json': '{\n\t"scripts": { "dev": "next" }\n}',
  });
  await init(cwd);
  const names = ['.dockerignore', 'Dockerfile.dockerignore', '.npmignore', '.gitignore', '.env', 'package.json'];
  const contents = () => names.map((name) => read(cwd, name));
  const first = contents();
  await init(cwd);

  expect(contents()).toEqual(first);
  for (const text of first.slice(0, 2)) {
    expect(text.split('\n')).toEqual(
      expect.arrayContaining(['**/.env', '!**/.env.example', '**/.data', '**/*.pem', '**/*.dump', 'files', 'reports']),
    );
  }
  expect(read(cwd, '.dockerignore')).toMatch(/^dist\n/);
  expect(read(cwd, '.npmignore')).toMatch(/^\.env$/m);
  expect(read(cwd, 'package.json')).toContain('\n\t\t"dev": "next"');
  expect(existsSync(join(cwd, 'compose.yaml'))).toBe(false);
});

test.runIf(findProgram('git'))('init names a secret that git already tracks', async () => {
  const cwd = tempFolder({ '.env': 'ADMIN_TOKEN=old', '.env.example': '' });
  git(cwd, 'init');
  git(cwd, 'add', '-A');
  expect((await init(cwd)).stdout.match(/(?<=git already tracks )\S+(?=\. )/g)).toEqual(['.env']);
});

test('init adds any preset, and the commands that it prints then work', { tags: 'slow' }, async () => {
  const project = await makeProject({}, { DATABASE_URL: '', ADMIN_TOKEN: '', PUBLIC_URL: 'https://hooks.example.com' });
  const { cwd } = project;
  await init(cwd);
  rmSync(join(cwd, 'handlers/save-invoices.ts'));
  writeFiles(cwd, { 'handlers/all.ts': `export default { on: '*', handle: (_event, { log }) => log.info('got') };` });
  const others = PRESETS.map(({ name }) => name).filter((name) => name !== 'github');
  const { stdout } = await init(cwd, '--source', 'GitHub', '--source', others.join(', '));

  expect(existsSync(join(cwd, 'handlers/save-invoices.ts'))).toBe(false);
  for (const { secretEnv } of [...PRESETS, { secretEnv: 'PUBLIC_URL' }]) expect(stdout).toContain(secretEnv);
  const service = await project.serve();
  for (const { name } of PRESETS) expect(service.stdout).toContain(`/webhooks/${name}"`);
  const [, type] = /webhook-inbox send (twilio:\S+)/.exec(stdout);
  expect(await project.run(['send', type], { PORT: new URL(service.url).port })).toMatchObject({ code: 0 });
  await eventually(() => logged(service, 'got').length === 1);
});

test('init changes nothing when a preset is unknown', async () => {
  const cwd = tempFolder();
  expect(await init(cwd, 'app', '--source', 'strpie')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Did you mean "stripe"?'),
  });
  expect(existsSync(join(cwd, 'app'))).toBe(false);
});

test("a new project's .env has only the settings that it needs", async () => {
  const cwd = tempFolder();
  await init(cwd);

  expect(read(cwd, '.env').match(/^(# )?[A-Z_]+=(\w{48}$)?/gm)).toEqual([
    expect.stringMatching(/^ADMIN_TOKEN=\w{48}$/),
    '# DATABASE_URL=',
    '# DOMAIN=',
    expect.stringMatching(/^POSTGRES_PASSWORD=\w{48}$/),
    '# WEBHOOK_PRIVATE_KEY=',
    '# TALONIC_WEBHOOK_SECRET=',
  ]);
});

test.each([
  { node: '22.12.0', types: '^22', image: '24' },
  { node: '23.1.0', types: '^22', image: '24' },
  { node: '26.0.0', types: '^26', image: '26' },
])('on Node $node, a project gets the types $types and an image of Node $image', { tags: 'slow' }, async (expected) => {
  const cwd = tempFolder({
    'version.cjs': `Object.defineProperty(process.versions, 'node', { value: '${expected.node}' });`,
  });
  await runCli(['init'], { cwd, env: { NODE_OPTIONS: '--require ./version.cjs' } });

  expect(JSON.parse(read(cwd, 'package.json')).devDependencies['@types/node']).toBe(expected.types);
  expect(read(cwd, 'Dockerfile').match(/(?<=^FROM node:)\d+/gm)).toEqual([expected.image, expected.image]);
});
