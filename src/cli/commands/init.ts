import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { messageOf, suggest, UserError } from '../../runtime/user-error.js';
import { PRESETS } from '../../sources/presets/catalog.js';
import { printable } from '../../telemetry/printable.js';
import { print } from '../output.js';
import { addToIgnoreFiles, trackedFiles } from '../project/ignore-files.js';
import { imageWarnings } from '../project/image.js';
import { completeManifest, NODE_MAJOR, readManifest } from '../project/manifest.js';
import { inspectEnvironment } from '../project/settings.js';

type Preset = (typeof PRESETS)[number];

const PACKAGE = fileURLToPath(new URL('../../../', import.meta.url));
// Compose prefers compose.yaml to these names, so creating it would hide the project's own file.
const OTHER_NAMES: Record<string, string[]> = {
  'compose.yaml': ['compose.yml', 'docker-compose.yaml', 'docker-compose.yml'],
};

const shipped = (path: string) => readFileSync(join(PACKAGE, path), 'utf8');

function presetNamed(typed: string): Preset {
  const plain = (name: string) => name.toLowerCase().replace(/[^a-z]/g, '');
  const names = PRESETS.map(({ name }) => name);
  const preset = PRESETS.find(({ name }) => plain(name) === plain(typed));
  if (preset) return preset;
  throw new UserError(
    `There is no preset "${typed}".${suggest(typed, names)} There are ${names.join(', ')}. portal and talonic are built in.`,
  );
}

function envFile(presets: Preset[]): string {
  const keys = presets.map(({ keyHelp, secretEnv }) => `\n# ${keyHelp}\n# ${secretEnv}=\n`);
  const withSecrets = shipped('templates/env').replace(
    /^(ADMIN_TOKEN|POSTGRES_PASSWORD)=$/gm,
    (_line, name) => `${name}=${randomBytes(24).toString('hex')}`,
  );
  return withSecrets + keys.join('');
}

/** The image's Node is never older than this Node, so the image has everything that the project's types offer. */
const dockerfile = () =>
  shipped('templates/Dockerfile').replace(/(?<=^FROM node:)\d+/gm, (major) => `${Math.max(Number(major), NODE_MAJOR)}`);

// Two templates have other names in this package, so that vitest and tsc do not take them for the package's own files.
const projectFiles = (handlersDir: string, presets: Preset[]): Record<string, string> => ({
  [join(handlersDir, 'save-invoices.ts')]: shipped('templates/save-invoices.ts'),
  [join(handlersDir, 'save-invoices.test.ts')]: shipped('templates/save-invoices-test.ts'),
  '.env': envFile(presets),
  'tsconfig.json': shipped('templates/tsconfig-template.json'),
  Dockerfile: dockerfile(),
  'compose.yaml': shipped('compose.yaml'),
  Caddyfile: shipped('Caddyfile'),
});

function create(files: Record<string, string>, folder: string): void {
  for (const [name, text] of Object.entries(files)) {
    const existing = [name, ...(OTHER_NAMES[name] ?? [])].find((each) => existsSync(each));
    if (!existing) {
      mkdirSync(dirname(name), { recursive: true });
      writeFileSync(name, text, { flag: 'wx', mode: name === '.env' ? 0o600 : 0o666 });
    }
    print(`${existing ? 'kept   ' : 'created'}  ${join(folder, existing ?? name)}`);
  }
}

function ignoreSecrets(folder: string): void {
  const patterns = shipped('templates/ignore').trim().split(/\r?\n/);
  for (const { name, isNew, added } of addToIgnoreFiles(patterns))
    print(isNew ? `created  ${join(folder, name)}` : `added to ${join(folder, name)}: ${added.join(' ')}`);
  for (const name of trackedFiles(patterns))
    print(
      `warning  git already tracks ${printable(name)}. If it holds secrets or payloads, use git rm --cached, and change the secrets.`,
    );
}

function setUp(folder: string, presets: Preset[]): void {
  const manifest = readManifest();
  const { handlersDir, sourcesDir, publicUrl } = inspectEnvironment().settings;
  // Adding a source must not bring back a sample handler that the user has removed.
  const onlySources = presets.length > 0 && existsSync(handlersDir);
  // The ignore rules come first, so that git never sees a secret that is not yet ignored.
  ignoreSecrets(folder);
  create(Object.fromEntries(presets.map(({ name, fileText }) => [join(sourcesDir, `${name}.ts`), fileText])), folder);
  if (!onlySources) {
    create(projectFiles(handlersDir, presets), folder);
    const added = completeManifest(manifest, PACKAGE);
    if (added.length > 0) print(`added to ${join(folder, 'package.json')}: ${added.join(', ')}`);
  }
  for (const text of imageWarnings()) print(`warning  ${text.replaceAll('\n', `\n${' '.repeat(9)}`)}`);

  print('\nNext:');
  if (folder !== '.') print(`  cd ${folder}`);
  if (!onlySources) print('  npm install\n  npx vitest run');
  // PUBLIC_URL gets no default. If a trial address stayed in production, every signature would be wrong.
  if (!publicUrl && presets.some(({ needsPublicUrl }) => needsPublicUrl))
    print('  Set PUBLIC_URL in .env to the address that senders will use. Any address does for a trial.');
  // Without --offline, npx in the wrong folder would fetch a stranger's package of this name from the registry.
  print('  npx --offline webhook-inbox serve --watch');
  for (const { sampleType } of presets) print(`  npx --offline webhook-inbox send ${sampleType}`);
  for (const { secretEnv, keyHelp } of presets) print(`\nFor real deliveries, set ${secretEnv} in .env. ${keyHelp}`);
}

export function init(folder: string, { source = [] }: { source?: string[] } = {}): void {
  const presets = [...new Set(source.flatMap((names) => names.match(/[^\s,]+/g) ?? []).map(presetNamed))];
  try {
    mkdirSync(folder, { recursive: true });
    process.chdir(folder);
    setUp(folder, presets);
  } catch (error) {
    if (!(error as NodeJS.ErrnoException).syscall) throw error;
    throw new UserError(`Cannot make a project in ${folder}: ${messageOf(error)}`);
  }
}
