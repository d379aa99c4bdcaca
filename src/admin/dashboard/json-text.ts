// Reads JSON as text. Numbers keep the digits that were sent, nothing recurses, and a broken body still has tokens.

export interface Span {
  start: number;
  end: number;
}

export type Path = (string | number)[];

const TOKEN = /[[\]{},:"]|[^\s[\]{},:"]+/g;

function endOfString(text: string, start: number): number {
  let at = start + 1;
  while (at < text.length && text[at] !== '"') at += text[at] === '\\' ? 2 : 1;
  return Math.min(at + 1, text.length);
}

export function tokenAfter(text: string, from: number): Span | undefined {
  TOKEN.lastIndex = from;
  const match = TOKEN.exec(text);
  if (!match) return undefined;
  return { start: match.index, end: match[0] === '"' ? endOfString(text, match.index) : TOKEN.lastIndex };
}

export const opens = (character: string | undefined) => character === '{' || character === '[';
export const closes = (character: string | undefined) => character === '}' || character === ']';

/** The end of the value that begins at `start`. */
export function endOfValue(text: string, start: number): number {
  if (!opens(text[start])) return tokenAfter(text, start)?.end ?? text.length;
  for (let at = start, depth = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') at = endOfString(text, at) - 1;
    else if (opens(character)) depth++;
    else if (closes(character) && --depth === 0) return at + 1;
  }
  return text.length;
}

/** What a string means, whichever way it was escaped. Any other token stays as it is. */
export function meaningOf(token: string): string {
  if (token[0] !== '"') return token;
  try {
    return token.endsWith('"') && !token.includes('\\') ? token.slice(1, -1) : JSON.parse(token);
  } catch {
    return token;
  }
}

/** The texts of an array's items, or of an object's keys and values in turn. */
export function* membersOf(container: string): Generator<string, undefined> {
  for (let token = tokenAfter(container, 1); token; token = tokenAfter(container, token.end)) {
    const first = container[token.start];
    if (first === ',' || first === ':' || closes(first)) continue;
    if (opens(first)) token.end = endOfValue(container, token.start);
    yield container.slice(token.start, token.end);
  }
}

export function formatPath(path: Path): string {
  const steps = path.map((step) => {
    if (typeof step === 'number') return `[${step}]`;
    return /^[\p{L}_$][\p{L}\d_$]{0,99}$/u.test(step) ? `.${step}` : `[${JSON.stringify(step.slice(0, 100))}]`;
  });
  return `$${steps.join('')}`;
}

/** A body as JSON text. A form's fields become an object, and any other text one string. */
export function asJson(body: Buffer): string {
  const text = body.toString().trim();
  if (opens(text[0])) return text;
  if (!/^[\w.%[\]-]+=\S*$/.test(text)) return JSON.stringify(text);
  const fields = new Map<string, string[]>();
  for (const [name, value] of new URLSearchParams(text)) {
    if (!fields.has(name)) fields.set(name, []);
    fields.get(name)?.push(value);
  }
  return JSON.stringify(Object.fromEntries([...fields].map(([name, all]) => [name, all.length > 1 ? all : all[0]])));
}
