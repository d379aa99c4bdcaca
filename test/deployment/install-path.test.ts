import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { ROOT } from '../support/child.js';
import { findProgram } from '../support/programs.js';
import { runCli } from '../support/project.js';
import { tempFolder } from '../support/storage.js';

const TARBALL = 'webhook-inbox-0.3.0.tgz';
const DOCKERFILE = readFileSync(`${ROOT}templates/Dockerfile`, 'utf8');

const projectWith = (spec, files = {}, section = 'dependencies') =>
  tempFolder({
    'package.json': JSON.stringify({ [section]: { 'webhook-inbox': spec } }),
    Dockerfile: DOCKERFILE,
    [TARBALL]: '',
    [`vendor/${TARBALL}`]: '',
    ...files,
  });

async function warningsOf(command, cwd) {
  const { stdout, stderr } = await runCli([command], { cwd });
  expect(stderr).toBe('');
  return stdout.match(/^warning {2}(The image|Git ignores).*\n.*/gm) ?? [];
}

async function expectBothToWarn(cwd, message) {
  for (const command of ['doctor', 'init'])
    expect(await warningsOf(command, cwd)).toEqual([expect.stringMatching(message)]);
}

test.each([
  ['file:../webhook-inbox', /outside the folder.*npm pack \.\.\/webhook-inbox && npm install/s],
  [`../my clone/${TARBALL}`, /outside the folder.*npm pack '\.\.\/my clone\/webhook-inbox-0\.3\.0\.tgz' &&/s],
  ['link:/opt/webhook-inbox', /outside the folder/],
  [`file:vendor/${TARBALL}`, /copies only the \.tgz files that are beside package\.json/],
  ['file:webhook-inbox-0.2.0.tgz', /That file is missing/],
])('init and doctor say that the image cannot install %s, and give the fix', (spec, message) =>
  expectBothToWarn(projectWith(spec), message),
);

test('init and doctor say that the image leaves out devDependencies', () =>
  expectBothToWarn(projectWith(`file:${TARBALL}`, {}, 'devDependencies'), /move webhook-inbox to dependencies/));

test.runIf(findProgram('git'))('init and doctor warn of a tarball that git ignores, until git tracks it', async () => {
  const cwd = projectWith(`file:${TARBALL}`, { '.gitignore': '*.tgz\n' });
  execFileSync('git', ['init', '--quiet'], { cwd });
  await expectBothToWarn(cwd, `git add --force ${TARBALL}`);

  execFileSync('git', ['add', '--force', TARBALL], { cwd });
  expect(await warningsOf('doctor', cwd)).toEqual([]);
});

test('init warns when it is run from a clone, and links the project to that clone', async () => {
  expect(await warningsOf('init', tempFolder())).toEqual([
    expect.stringContaining(`installs webhook-inbox from ${ROOT}`),
  ]);
});

test.each([
  [`file:${TARBALL}`, {}],
  [`file:./${TARBALL}`, {}],
  ['^0.3.0', {}],
  ['github:example/webhook-inbox', {}],
  [`https://example.com/${TARBALL}`, {}],
  [`file:vendor/${TARBALL}`, { Dockerfile: DOCKERFILE.replace('RUN npm ci', 'COPY vendor vendor\nRUN npm ci') }],
])('doctor does not warn of %s, which the image can install', async (spec, files) => {
  expect(await warningsOf('doctor', projectWith(spec, files))).toEqual([]);
});
