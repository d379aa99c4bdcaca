import { existsSync } from 'node:fs';
import { parse } from 'dotenv';
import { readTextFile } from './read-file.js';

const FILE = '.env';
// A setting, whose value runs over several lines if it is quoted, or else any one line.
const ENTRY =
  /^(?:[^\S\n]*(?:export[^\S\n]+)?(?<name>[\w.-]+)(?:[^\S\n]*=|:[^\S\n])[^\S\n]*(?:(?<quoted>'(?:\\'|[^'])*'|"(?:\\"|[^"])*")[^\S\n]*(?:#.*)?|(?<bare>.*))|.*)$/gm;
// Node has read these before the inbox starts.
const READ_BY_NODE = ['NODE_OPTIONS', 'NODE_EXTRA_CA_CERTS'];

/** Says why a value is unsafe: dotenv and Docker Compose would read it differently, or both would read it wrongly. */
function flawIn(name: string, quoted: string | undefined, bare = ''): string | undefined {
  const fix = `the value in single quotes: ${name}='…'`;
  const written = quoted ?? (bare.split(' #')[0] as string);
  if (written.includes('\ufffd')) return 'has bytes that are not UTF-8. Save the file as UTF-8';
  if (quoted?.startsWith("'"))
    return /\\'./s.test(quoted) ? `has \\', which Docker Compose reads as ' alone. Use double quotes` : undefined;
  if (/^["']/.test(bare)) return `has a quote that is not closed at the end of the value. Put ${fix}`;
  if (bare.startsWith('`')) return `is in backticks, which Docker Compose keeps. Put ${fix}`;
  if (!quoted && written.includes('#'))
    return `is cut short at its #, which Docker Compose keeps. Move a comment to its own line, or put ${fix}`;
  if (/\$[$a-z_{]/i.test(written))
    return `has a $, which Docker Compose expands and the inbox does not. Write out what it stands for, or put ${fix}`;
  if (quoted && /\\[abcftv0$"\\]/.test(quoted)) return `has a \\, which Docker Compose takes for an escape. Put ${fix}`;
  return undefined;
}

/** The messages never quote a line, because a line may hold a secret. */
function problemsIn(text: string, applied: Set<string>): string[] {
  let line = 1;
  return [...text.matchAll(ENTRY)].flatMap(({ 0: entry, groups: { name, quoted, bare } = {} }) => {
    const number = line;
    line += entry.split('\n').length;
    if (/^\s*(#|$)/.test(entry)) return [];
    if (!name) return [`Line ${number} of ${FILE} is not NAME=value. Fix it, or start it with #.`];
    const flaw = applied.has(name) && flawIn(name, quoted, bare);
    return flaw ? [`${name} in ${FILE} ${flaw}.`] : [];
  });
}

/** Warns of lines that have no effect. */
function warningsOn(text: string, applied: Set<string>): string[] {
  const entries = [...text.matchAll(ENTRY)].flatMap(([entry]) => Object.entries(parse(entry)));
  const last = new Map(entries);
  const warnings = entries.flatMap(([name, value]) => {
    if (!value || !applied.has(name)) return [];
    if (READ_BY_NODE.includes(name))
      return `${name} in ${FILE} has no effect, because Node reads it before the file. Set it in the environment.`;
    return value === last.get(name) ? [] : `${name} is in ${FILE} twice, and only the last counts. Remove one.`;
  });
  return [...new Set(warnings)];
}

/** Puts the variables of `.env` that are not already set into the environment. Returns the file's mistakes. */
export function loadEnvFile(): { problems: string[]; warnings: string[] } {
  const file = existsSync(FILE) ? readTextFile(FILE) : { text: '' };
  if ('flaw' in file) return { problems: [`${FILE} ${file.flaw}.`], warnings: [] };
  const text = file.text.replace(/\r\n?/g, '\n');
  const values = parse(text);
  const applied = new Set(Object.keys(values).filter((name) => !process.env[name]?.trim()));
  for (const name of applied) process.env[name] = values[name];
  return { problems: problemsIn(text, applied), warnings: warningsOn(text, applied) };
}
