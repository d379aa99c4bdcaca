import { spawnSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { UserError } from '../../runtime/user-error.js';
import { readTextFile } from './read-file.js';

const HEADING = '# Secrets and payloads of webhook-inbox. To let a file in, add !its-name below.';

// Git matches a bare name in every folder, and Docker only at the top.
const forDocker = (pattern: string) =>
  pattern.replace(/^(!?)(\/?)(.*?)\/?$/, (_all, not, top, name) => `${not}${top ? '' : '**/'}${name}`);

/**
 * A file with `start` is created if it is missing. The other files are only added to. Where such a file exists, its tool
 * reads it in place of .gitignore or .dockerignore.
 */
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
    // A `!` line works only below the rule that it is an exception to, so both lines are added together.
    const added = patterns
      .filter((pattern, n) => lacks(pattern.startsWith('!') ? patterns[n - 1] : pattern))
      .map((pattern) => spell(pattern));
    if (added.length === 0) return [];
    const lineEnd = text.includes('\r\n') ? '\r\n' : '\n';
    // The whole file is written again as UTF-8, because git cannot read a file that PowerShell saved as UTF-16.
    writeFileSync(name, text + [...(/[^\n]$/.test(text) ? [''] : []), '', HEADING, ...added, ''].join(lineEnd));
    return { name, isNew, added };
  });
}

/** The files that match `patterns` and that git already tracks. An ignore rule has no effect on such a file. */
export function trackedFiles(patterns: string[]): string[] {
  const excludes = patterns.map((pattern) => `--exclude=${pattern}`);
  const { stdout } = spawnSync('git', ['ls-files', '--cached', '--ignored', ...excludes], { encoding: 'utf8' });
  return stdout?.split('\n').filter(Boolean) ?? [];
}
