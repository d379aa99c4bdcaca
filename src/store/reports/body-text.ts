import { isUtf8 } from 'node:buffer';
import { isForm, parseBody } from '../../sources/body.js';

/** Stands for a quote inside a string, to keep it apart from those around one. Unicode never assigns it. */
const INNER_QUOTE = '\uffff';
const ESCAPE = /\\(?:u([\da-fA-F]{4})|(["\\/bfnrt\uffff]))/g;
const LETTERS: Record<string, string> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t' };
const NESTED_JSON = /[{[]\s*\uffff/;
const MAX_NESTING = 3;
// `replace` lists all its matches first, which for a whole body of escapes takes many times its size.
const PIECE_LENGTH = 65_536;

function characterOf(_escape: string, code: string | undefined, letter: string): string {
  const character = code ? String.fromCharCode(Number.parseInt(code, 16)) : (LETTERS[letter] ?? letter);
  return character === '"' ? INNER_QUOTE : character;
}

/** Where the first escape after a piece of the text starts. */
function endOfPiece(text: string, start: number): number {
  const end = text.indexOf('\\', start + PIECE_LENGTH);
  if (end < 0) return text.length;
  let first = end;
  while (first > start && text[first - 1] === '\\') first--;
  return end - ((end - first) % 2);
}

/** It reads from left to right and needs no valid JSON, so a body that was cut short is searched like any other. */
function unescapeJson(text: string): string {
  const pieces: string[] = [];
  for (let start = 0, end = 0; start < text.length; start = end) {
    end = endOfPiece(text, start);
    pieces.push(text.slice(start, end).replace(ESCAPE, characterOf));
  }
  return pieces.join('');
}

/** A held body may be in any encoding. */
function decodingsOf(bytes: Buffer): string[] {
  const texts = [bytes.toString()];
  if (!isUtf8(bytes)) texts.push(new TextDecoder('windows-1252').decode(bytes));
  if (bytes.includes(0)) texts.push(...['utf-16le', 'utf-16be'].map((name) => new TextDecoder(name).decode(bytes)));
  return texts;
}

function parses(body: Buffer): boolean {
  try {
    parseBody(body);
    return true;
  } catch {
    return false;
  }
}

function holds(body: Buffer, isIn: (text: string) => boolean): boolean {
  // A form as JSON, so that the quoted search finds its whole values too.
  const texts = isForm(body)
    ? [JSON.stringify([...new URLSearchParams(body.toString())]), body.toString()]
    : decodingsOf(body);
  for (let text of texts) {
    for (let depth = 0; depth < MAX_NESTING && (depth === 0 || NESTED_JSON.test(text)); depth++) {
      text = unescapeJson(text);
      if (isIn(text)) return true;
    }
  }
  // In a body that is not JSON, a backslash may be only a backslash.
  return texts.some(isIn) && !parses(body);
}

const escapeRegExp = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

function patternFor(typed: string): string {
  const literal = escapeRegExp(typed.normalize());
  // Pages show JSON indented, so a key and value copied from one have spaces that the body may not.
  const spaced = literal.replace(/" *([:,]) */g, '"\\s*$1\\s*');
  // Its quotes may all be the body's own, all inside a string, or the outer two around a string with the rest inside.
  const forms = [spaced, spaced.replaceAll('"', INNER_QUOTE), literal.replace(/(?!^)"(?!$)/g, INNER_QUOTE)];
  return [...new Set(forms)].join('|');
}

export interface TextSearch {
  /** A stretch of the text that JSON can write in only one other way, with `\u00…`. It may be empty. */
  anchor: string;
  matches(body: Buffer): boolean;
}

/** Finds text in bodies by what they mean, however the sender escaped it, and with accents composed or apart. */
export function searchFor(typed: string): TextSearch {
  // It may have been copied from a raw body, escapes and all.
  const unescaped = unescapeJson(typed);
  const pattern = new RegExp([...new Set([typed, unescaped])].map(patternFor).join('|'));
  const stretches = typed === unescaped ? typed.normalize().split(/" *[:,] *|[^ -~]|["\\/]/) : [];
  return {
    anchor: stretches.reduce((longest, each) => (each.length > longest.length ? each : longest), ''),
    matches: (body) => holds(body, (text) => pattern.test(text.normalize())),
  };
}
