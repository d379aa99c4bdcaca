import { distance } from 'fastest-levenshtein';
import { flawOf, tidy } from '../../runtime/pasted-text.js';
import { readTextFile } from './read-file.js';

const FILE_SUFFIX = '_FILE';

// Each file is read once, because a pipe cannot be read twice.
const files = new Map<string, ReturnType<typeof readTextFile>>();

/** Whether the secret is given at all, as `NAME` or as `NAME_FILE`. */
export const isGiven = (name: string) => Boolean(tidy(process.env[name]) ?? tidy(process.env[name + FILE_SUFFIX]));

/** The names of all variables that are set, with `NAME_FILE` counted as `NAME`. */
export const givenNames = () => [
  ...new Set(
    Object.keys(process.env)
      .map((name) => name.replace(/_FILE$/, ''))
      .filter(isGiven),
  ),
];

function lookUp(name: string): { value?: string | undefined; problem?: string | undefined } {
  const fileVariable = name + FILE_SUFFIX;
  const direct = tidy(process.env[name]);
  const path = tidy(process.env[fileVariable]);
  if (direct && path) return { problem: `${name} and ${fileVariable} are both set. Remove one` };
  if (!path) {
    const flaw = direct && flawOf(direct);
    return flaw ? { problem: `${name} ${flaw}` } : { value: direct };
  }
  const file = files.get(path) ?? readTextFile(path);
  files.set(path, file);
  // The path is not quoted, since it may be the secret itself, put in the wrong variable.
  const subject = `The file that ${fileVariable} names`;
  if ('flaw' in file) return { problem: `${subject} ${file.flaw}` };
  const value = tidy(file.text);
  if (!value) return { problem: `${subject} is empty. Put the value in it, or unset ${fileVariable}` };
  if (value.includes('\ufffd')) return { problem: `${subject} is not UTF-8 text. Save it as UTF-8` };
  if (new RegExp(`^(export )?${name}\\s*=`, 'm').test(value))
    return { problem: `${subject} has "${name}=" in it. Leave only the value` };
  const flaw = flawOf(value);
  return flaw ? { problem: `${subject} ${flaw}` } : { value };
}

/**
 * A secret, from the variable `name` or from the file that `<name>_FILE` names, tidied. If something is wrong with it,
 * that is added to `problems` and the result is undefined.
 */
export function readSecret(name: string, problems: string[]): string | undefined {
  const { value, problem } = lookUp(name);
  if (problem && !problems.includes(`${problem}.`)) problems.push(`${problem}.`);
  return value;
}

/** Short names are left out: `POST` and `RULE` are more likely the app's own variables than typos of `PORT` and `ROLE`. */
function isTypoOf(typed: string, name: string): boolean {
  const letters = (text: string) => [...text].sort().join('');
  const allowed = name.length >= 12 || letters(typed) === letters(name) ? 2 : 1;
  return name.length >= 8 && distance(typed, name) <= allowed;
}

/** Reports each variable that is nearly a known name, when the known name is not set. Other variables may be the app's. */
export function misspeltVariables(known: readonly string[]): string[] {
  const absent = known.filter((name) => !(name in process.env) && !isGiven(name));
  return Object.keys(process.env).flatMap((variable) => {
    const typed = variable.endsWith(FILE_SUFFIX) ? [variable, variable.slice(0, -FILE_SUFFIX.length)] : [variable];
    if (!tidy(process.env[variable]) || typed.some((name) => known.includes(name))) return [];
    const meant = absent.find((name) => typed.some((each) => isTypoOf(each.toUpperCase(), name)));
    if (!meant) return [];
    return `${variable} is not a setting. Did you mean ${meant}? If it is your app's own, also set ${meant}, which may be empty.`;
  });
}
