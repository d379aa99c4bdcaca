// Tells the statements that control a transaction from all others, by their first words.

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
export function firstWords(text: string): string[] {
  const words: string[] = [];
  for (let at = 0; words.length < MAX_WORDS; ) {
    GAP.lastIndex = WORD.lastIndex = at;
    if (GAP.test(text)) at = GAP.lastIndex;
    else if (text.startsWith('/*', at)) at = endOfComment(text, at);
    else if (WORD.test(text)) {
      words.push(text.slice(at, WORD.lastIndex).toLowerCase());
      at = WORD.lastIndex;
    } else break;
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

export function refusalOf(control: Exclude<Control, 'recover'>): Error {
  return new Error(
    control === 'isolation'
      ? "A job's transaction is read committed, and cannot be given another isolation level. Lock rows with FOR UPDATE instead."
      : 'A handler must not commit, roll back or begin a transaction: its writes commit together with its job when it ' +
          "returns. To undo a part, use a savepoint, or your ORM's transaction() on ctx.pg.",
  );
}
