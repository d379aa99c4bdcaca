import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { messageOf, UserError } from '../../runtime/user-error.js';
import { print } from '../output.js';

const PACKAGE = fileURLToPath(new URL('../../../', import.meta.url));

const shipped = (path: string) => readFileSync(join(PACKAGE, path), 'utf8');

function envFile(): string {
  return shipped('.env.example').replace(
    /^# (ADMIN_TOKEN|POSTGRES_PASSWORD)=.*$/gm,
    (_line, name) => `${name}=${randomBytes(24).toString('hex')}`,
  );
}

// npm leaves .gitignore out of a package, and a test or tsconfig.json under its own name would be run as ours.
const files = (): Record<string, string> => ({
  'handlers/save-invoices.ts': shipped('templates/save-invoices.ts'),
  'handlers/save-invoices.test.ts': shipped('templates/save-invoices-test.ts'),
  '.env': envFile(),
  '.gitignore': shipped('templates/ignore'),
  '.dockerignore': shipped('templates/ignore'),
  'tsconfig.json': shipped('templates/tsconfig-template.json'),
  Dockerfile: shipped('templates/Dockerfile'),
  'compose.yaml': shipped('compose.yaml'),
  Caddyfile: shipped('Caddyfile'),
});

type Manifest = Partial<Record<'scripts' | 'dependencies' | 'devDependencies', Record<string, string>>>;

function readManifest(path: string): Manifest {
  if (!existsSync(path)) return { private: true, type: 'module' } as Manifest;
  try {
    return JSON.parse(new TextDecoder().decode(readFileSync(path)));
  } catch (error) {
    throw new UserError(`Cannot read ${path}: ${messageOf(error)}`);
  }
}

/** Adds the entries that are missing, and returns their names. */
function complete(manifest: Manifest): string[] {
  const { typescript, vitest } = JSON.parse(shipped('package.json')).devDependencies;
  const wanted = {
    scripts: { start: 'webhook-inbox serve', dev: 'webhook-inbox serve --watch', test: 'vitest run', typecheck: 'tsc' },
    dependencies: { 'webhook-inbox': `file:${PACKAGE}` },
    devDependencies: { typescript, vitest },
  };
  // What `npm init` puts there is not the user's.
  if (manifest.scripts?.test?.includes('no test specified')) delete manifest.scripts.test;
  const present = { ...manifest.scripts, ...manifest.dependencies, ...manifest.devDependencies };
  return Object.entries(wanted).flatMap(([section, entries]) => {
    const missing = Object.entries(entries).filter(([name]) => !(name in present));
    Object.assign(manifest, { [section]: { ...manifest[section as keyof Manifest], ...Object.fromEntries(missing) } });
    return missing.map(([name]) => name);
  });
}

export function init(folder: string): void {
  const manifestPath = join(folder, 'package.json');
  const manifest = readManifest(manifestPath);
  for (const [name, text] of Object.entries(files())) {
    const path = join(folder, name);
    if (existsSync(path)) {
      print(`kept     ${path}`);
      continue;
    }
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text, { flag: 'wx', mode: name === '.env' ? 0o600 : 0o666 });
    print(`created  ${path}`);
  }
  const added = complete(manifest);
  if (added.length > 0) {
    writeFileSync(manifestPath, `${JSON.stringify(manifest, null, 2)}\n`);
    print(`added to ${manifestPath}: ${added.join(', ')}`);
  }
  print(`\nNext:\n${folder === '.' ? '' : `  cd ${folder}\n`}  npm install\n  npm test\n  npm run dev`);
}
