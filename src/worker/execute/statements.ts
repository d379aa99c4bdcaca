// Recognises the statements of a handler that control its transaction or change its settings.
import type pg from 'pg';

export type Control =
  | 'begin'
  | 'commit'
  | 'rollback'
  /** A rollback to a savepoint, which stays inside the transaction. */
  | 'recover'
  /** One that asks for an isolation level that a job's transaction cannot have. */
  | 'isolation'
  /** One that chains or prepares a transaction. */
  | 'unsupported';

const MAX_WORDS = 12;
const WORD = /[a-z_\u0080-\uffff][\w$\u0080-\uffff]*/iy;
const GAP = /[\t-\r ;,]+|--[^\n\r]*/y;
const COMMENT_MARK = /\/\*|\*\//g;
const PLAIN_START = /^\s*(?:select|insert|update|delete|with)\s/i;

function endOfComment(text: string, start: number): number {
  let depth = 0;
  COMMENT_MARK.lastIndex = start;
  for (let mark = COMMENT_MARK.exec(text); mark; mark = COMMENT_MARK.exec(text)) {
    depth += mark[0] === '/*' ? 1 : -1;
    if (depth === 0) return COMMENT_MARK.lastIndex;
  }
  return text.length;
}

/** Skips what Postgres skips: white space, empty statements, and comments, which nest. */
function nextWord(text: string, from: number): number {
  for (let at = from; ; ) {
    GAP.lastIndex = at;
    if (GAP.test(text)) at = GAP.lastIndex;
    else if (text.startsWith('/*', at)) at = endOfComment(text, at);
    else return at;
  }
}

export function firstWords(text: string): string[] {
  const words: string[] = [];
  for (let at = 0; words.length < MAX_WORDS; at = WORD.lastIndex) {
    WORD.lastIndex = nextWord(text, at);
    const word = WORD.exec(text)?.[0];
    if (!word) break;
    words.push(word.toLowerCase());
  }
  return words;
}

export function controlOf(text: string): Control | undefined {
  if (PLAIN_START.test(text)) return undefined;
  const [first, ...rest] = firstWords(text);
  const isStrict = rest.includes('isolation') && (rest.includes('serializable') || rest.includes('repeatable'));
  const [next] = rest[0] === 'work' || rest[0] === 'transaction' ? rest.slice(1) : rest;
  const goesOn = next === 'prepared' || (rest.includes('chain') && !rest.includes('no'));
  switch (first) {
    case 'begin':
    case 'start':
      return isStrict ? 'isolation' : 'begin';
    case 'commit':
    case 'end':
      return goesOn ? 'unsupported' : 'commit';
    case 'rollback':
    case 'abort':
      if (first === 'rollback' && next === 'to') return 'recover';
      return goesOn ? 'unsupported' : 'rollback';
    case 'prepare':
      return rest[0] === 'transaction' ? 'unsupported' : undefined;
    case 'set':
      return isStrict ? 'isolation' : undefined;
    default:
      return undefined;
  }
}

const NAME = String.raw`(?:"[^"]+"|[\w$]+)`;
const SAVEPOINT = new RegExp(String.raw`^(?:savepoint|(rollback)\b.*?\bto(?:\s+savepoint)?)\s+(${NAME})`, 'is');
const SET = new RegExp(
  String.raw`^(?:re)?set\s+(?:local\s+|session\s+(?!authorization))?(time\s+zone|session\s+authorization|${NAME}(?:\.${NAME})*)`,
  'i',
);
const SET_CONFIG = /\bset_config"?\s*\(\s*(?:'([^']+)'|\$(\d+))\s*(?:::\s*\w+\s*)?,/gi;
/** The settings that have a syntax of their own. Null marks a form of `SET` or `RESET` that names no setting. */
const SETTING_OF_KEYWORD: Record<string, string | null> = {
  'time zone': 'timezone',
  'session authorization': 'session_authorization',
  schema: 'search_path',
  names: 'client_encoding',
  transaction: null,
  constraints: null,
  characteristics: null,
  all: null,
};

const plainName = (name: string) => name.replaceAll('"', '').replace(/\s+/, ' ').toLowerCase();

/** The savepoint that a statement makes, or that it rolls back to. */
export function savepointOf(text: string): { name: string; rollsBack: boolean } | undefined {
  const [, rollback, name] = (!PLAIN_START.test(text) && SAVEPOINT.exec(text.slice(nextWord(text, 0)))) || [];
  return name ? { name: plainName(name), rollsBack: Boolean(rollback) } : undefined;
}

/** The settings that a query changes with `SET`, `RESET` or `set_config`. */
export function settingsChangedBy({ text, values }: pg.QueryConfig): string[] {
  const names = [...text.matchAll(SET_CONFIG)].map(([, name, position]) => name ?? values?.[Number(position) - 1]);
  const set = SET.exec(text.slice(nextWord(text, 0)))?.[1];
  if (set) names.push(plainName(set) in SETTING_OF_KEYWORD ? SETTING_OF_KEYWORD[plainName(set)] : set);
  // Postgres itself ends the settings `transaction_*` with a savepoint, and refuses to set them back.
  return names
    .filter((name) => typeof name === 'string')
    .map(plainName)
    .filter((name) => !name.startsWith('transaction_'));
}

export function refusalOf(control: Exclude<Control, 'recover'>): Error {
  return new Error(
    control === 'isolation'
      ? "A job's transaction is read committed, and cannot be given another isolation level. Lock rows with FOR UPDATE instead."
      : 'A handler must not commit, roll back or begin a transaction: its writes commit together with its job when it ' +
          "returns. To undo a part, use a savepoint, or your ORM's transaction() on ctx.pg.",
  );
}
