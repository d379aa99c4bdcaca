import { existsSync } from 'node:fs';
import { parse } from 'dotenv';
import { readTextFile } from './read-file.js';

const FILE = '.env';
const ASSIGNMENT = /^\s*(?:export\s+)?([\w.-]+)(?:\s*=|:\s)(.*)$/;
// Unquoted, with no space before its first #.
const CUT_SHORT = /^(?!\s*["'`])(?:[^#]*[^#\s])?#/;

/** What dotenv would get wrong in silence. Never quotes a line, since it may hold a secret. */
function problemsIn(text: string, values: Record<string, string>, applied: Set<string>): string[] {
  const multiline = Object.values(values).filter((value) => value.includes('\n'));
  const continuations = new Set(multiline.flatMap((value) => value.split('\n').slice(1)));
  return text.split(/\r\n?|\n/).flatMap((line, index) => {
    if (/^\s*(#|$)/.test(line) || continuations.has(line) || continuations.has(line.replace(/["'`]\s*(#.*)?$/, '')))
      return [];
    const [, name, written = ''] = ASSIGNMENT.exec(line) ?? [];
    if (!name) return [`Line ${index + 1} of ${FILE} is not NAME=value. Fix it, or start it with #.`];
    if (!applied.has(name)) return [];
    if (values[name]?.includes('\ufffd'))
      return [`${name} in ${FILE} has bytes that are not UTF-8. Save the file as UTF-8.`];
    if (!CUT_SHORT.test(written)) return [];
    return [`${name} in ${FILE} is cut short at its #, which starts a comment. Put the value in quotes: ${name}="…".`];
  });
}

/** Puts the variables of `.env` that are not already set into the environment. Returns the file's mistakes. */
export function loadEnvFile(): string[] {
  if (!existsSync(FILE)) return [];
  const file = readTextFile(FILE);
  if ('flaw' in file) return [`${FILE} ${file.flaw}.`];
  const { text } = file;
  const values = parse(text);
  const applied = new Set(Object.keys(values).filter((name) => !process.env[name]?.trim()));
  for (const name of applied) process.env[name] = values[name];
  return problemsIn(text, values, applied);
}
