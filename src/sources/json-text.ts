// The one scanner that reads JSON as text. Unlike `JSON.parse`, it keeps the digits of numbers as they were sent, needs
// no memory for values, does not recurse, and also reads a body that is broken or cut short.

const WORD = 0;
const SPACE = 1;
const MARK = 2;
const KINDS = new Uint8Array(128);
for (const character of ' \t\r\n') KINDS[character.charCodeAt(0)] = SPACE;
for (const character of '[]{},:"') KINDS[character.charCodeAt(0)] = MARK;

const kindAt = (text: string, at: number) => KINDS[text.charCodeAt(at)] ?? WORD;

function endOfString(text: string, start: number): number {
  for (let quote = text.indexOf('"', start + 1); quote >= 0; quote = text.indexOf('"', quote + 1)) {
    let backslashes = 0;
    while (text[quote - backslashes - 1] === '\\') backslashes++;
    if (backslashes % 2 === 0) return quote + 1;
  }
  return text.length;
}

/** Steps through the tokens of a text. A token is a string, a bracket, a comma, a colon, or a word such as a number. */
export class JsonTokens {
  readonly #text: string;
  start = 0;
  end: number;

  constructor(text: string, from = 0) {
    this.#text = text;
    this.end = from;
  }

  /** Moves to the next token, and returns its first character. Returns nothing at the end of the text. */
  next(): string | undefined {
    const text = this.#text;
    let at = this.end;
    while (at < text.length && kindAt(text, at) === SPACE) at++;
    if (at >= text.length) return undefined;
    this.start = at;
    const first = text[at];
    if (first === '"') at = endOfString(text, at);
    else if (kindAt(text, at) === MARK) at++;
    else while (at < text.length && kindAt(text, at) === WORD) at++;
    this.end = at;
    return first;
  }

  get token(): string {
    return this.#text.slice(this.start, this.end);
  }
}

export const opens = (character: string | undefined) => character === '{' || character === '[';
export const closes = (character: string | undefined) => character === '}' || character === ']';

/** The texts of an array's items, or of an object's keys and values in turn. */
export function* membersOf(container: string): Generator<string, undefined> {
  const tokens = new JsonTokens(container, 1);
  for (let first = tokens.next(); first; first = tokens.next()) {
    if (first === ',' || first === ':' || closes(first)) continue;
    const { start } = tokens;
    for (let depth = Number(opens(first)); depth > 0; ) {
      const inner = tokens.next();
      if (!inner || closes(inner)) depth--;
      else if (opens(inner)) depth++;
    }
    yield container.slice(start, tokens.end);
  }
}

/** The value of a string token, however it was escaped. A broken string, or any other token, is returned as it is. */
export function meaningOf(token: string): string {
  if (token[0] !== '"') return token;
  try {
    return token.endsWith('"') && !token.includes('\\') ? token.slice(1, -1) : JSON.parse(token);
  } catch {
    return token;
  }
}

const MAX_INDENT = 24;

/** The text with one value on each line, in small pieces. Numbers, key order and repeated keys stay as they were sent. */
export function* indentedPieces(json: string, spell = (token: string) => token): Generator<string> {
  const tokens = new JsonTokens(json);
  let depth = 0;
  let previous: string | undefined;
  for (let first = tokens.next(); first; previous = first, first = tokens.next()) {
    if (closes(first)) depth--;
    const startsLine = closes(first) ? !opens(previous) : opens(previous) || previous === ',';
    if (startsLine) yield `\n${'  '.repeat(Math.max(0, Math.min(depth, MAX_INDENT)))}`;
    // In valid JSON, only a colon has a space after it. A broken body may also have words in a row.
    else if (previous && !closes(first) && first !== ',' && first !== ':') yield ' ';
    yield spell(tokens.token);
    if (opens(first)) depth++;
  }
}
