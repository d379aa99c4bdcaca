import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, UserError } from '../../runtime/user-error.js';

const FILE = 'package.json';

/** This Node's version, rounded down to a release with long-term support. Some odd releases have no `@types/node`. */
export const NODE_MAJOR = Math.floor(Number.parseInt(process.versions.node, 10) / 2) * 2;

interface Manifest {
  entries: Partial<Record<'scripts' | 'dependencies' | 'devDependencies', Record<string, string>>>;
  indent: string;
}

/** The working directory's `package.json`, or a new one. */
export function readManifest(): Manifest {
  try {
    const text = existsSync(FILE) ? new TextDecoder().decode(readFileSync(FILE)) : '{"private":true,"type":"module"}';
    return { entries: JSON.parse(text), indent: /^[ \t]+/m.exec(text)?.[0] ?? '  ' };
  } catch (error) {
    throw new UserError(`Cannot read ${FILE}: ${messageOf(error)}`);
  }
}

/** Writes the scripts and dependencies that are missing, and returns their names. */
export function completeManifest({ entries, indent }: Manifest, ourFolder: string): string[] {
  const { typescript, vitest } = JSON.parse(readFileSync(join(ourFolder, FILE), 'utf8')).devDependencies;
  const wanted = {
    scripts: { start: 'webhook-inbox serve', dev: 'webhook-inbox serve --watch', test: 'vitest run', typecheck: 'tsc' },
    dependencies: { 'webhook-inbox': `file:${ourFolder}` },
    devDependencies: { '@types/node': `^${NODE_MAJOR}`, typescript, vitest },
  };
  // The test script that `npm init` writes is a placeholder, so it may be replaced.
  if (entries.scripts?.test?.includes('no test specified')) delete entries.scripts.test;
  const present = { ...entries.scripts, ...entries.dependencies, ...entries.devDependencies };
  const added = Object.entries(wanted).flatMap(([name, ours]) => {
    const section = name as keyof typeof wanted;
    const missing = Object.entries(ours).filter(([key]) => !(key in present));
    entries[section] = { ...entries[section], ...Object.fromEntries(missing) };
    return missing.map(([key]) => key);
  });
  if (added.length > 0) writeFileSync(FILE, `${JSON.stringify(entries, null, indent)}\n`);
  return added;
}
