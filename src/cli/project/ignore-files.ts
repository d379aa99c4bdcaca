import { spawnSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { UserError } from '../../runtime/user-error.js';
import { readTextFile } from './read-file.js';

const HEADING = '# Secrets and payloads of webhook-inbox. To let a file in, add !its-name below.';

// Git matches a bare name in every folder, and Docker only at the top.
const forDocker = (pattern: string) =>
  pattern.replace(/^(!?)(\/?)(.*?)\/?$/, (_all, not, top, name) => `${not}${top ? '' : '**/'}${name}`);

/** `start` is for those that every project gets. The others replace one of those wherever they exist. */
const IGNORE_FILES: { name: string; spell?: typeof forDocker; start?: string }[] = [
  { name: '.gitignore', start: 'node_modules/\n' },
  { name: '.dockerignore', spell: forDocker, start: '**/node_modules\n.git\n' },
  { name: 'Dockerfile.dockerignore', spell: forDocker },
  { name: '.containerignore', spell: forDocker },
  { name: '.npmignore' },
  { name: '.gcloudignore' },
];

/** Adds what each ignore file of the working directory lacks. Returns what it added, by file. */
export function addToIgnoreFiles(patterns: string[]): { name: string; isNew: boolean; added: string[] }[] {
  return IGNORE_FILES.flatMap(({ name, spell = String, start }) => {
    const isNew = !existsSync(name);
    const file = isNew ? { text: start } : readTextFile(name);
    if ('flaw' in file) throw new UserError(`${name} ${file.flaw}.`);
    const { text } = file;
    if (text === undefined) return [];
    const lines = text.split('\n').map((line) => line.trimEnd());
    const lacks = (pattern = '') => !lines.includes(spell(pattern));
    // An exception works only below its rule, so the two are added together.
    const added = patterns
      .filter((pattern, n) => lacks(pattern.startsWith('!') ? patterns[n - 1] : pattern))
      .map((pattern) => spell(pattern));
    if (added.length === 0) return [];
    const lineEnd = text.includes('\r\n') ? '\r\n' : '\n';
    // Written whole, because git cannot read a file that PowerShell saved as UTF-16.
    writeFileSync(name, text + [...(/[^\n]$/.test(text) ? [''] : []), '', HEADING, ...added, ''].join(lineEnd));
    return { name, isNew, added };
  });
}

/** Ignoring a file does nothing once git tracks it. Outside a repository there are none. */
export function trackedFiles(patterns: string[]): string[] {
  const excludes = patterns.map((pattern) => `--exclude=${pattern}`);
  const { stdout } = spawnSync('git', ['ls-files', '--cached', '--ignored', ...excludes], { encoding: 'utf8' });
  return stdout?.split('\n').filter(Boolean) ?? [];
}
