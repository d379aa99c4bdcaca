// Searches bodies for a text. It only undoes escapes, and never looks at JSON's structure, because the typed text and a
// held body may each be a broken piece of JSON.

import { isUtf8 } from 'node:buffer';
import { escapeRegExp } from '../../runtime/escape-regexp.js';
import { isForm, parseBody } from '../../sources/body.js';
import { foldLetters } from '../db/fold.js';

/**
 * Stands for a quote inside a string, to tell it from the quotes around a string. Unicode never assigns this character.
 */
const INNER_QUOTE = '\uffff';
const ESCAPE = /\\(?:u([\da-fA-F]{4})|(["\\/bfnrt\uffff]))/g;
const LETTERS: Record<string, string> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t' };
const NESTED_JSON = /[{[]\s*\uffff/;
const MAX_NESTING = 3;
// `replace` collects all of its matches first. For a body full of escapes, that takes many times the body's size in memory.
const PIECE_LENGTH = 65_536;

function characterOf(_escape: string, code: string | undefined, letter: string): string {
  const character = code ? String.fromCharCode(Number.parseInt(code, 16)) : (LETTERS[letter] ?? letter);
  return character === '"' ? INNER_QUOTE : character;
}

/** Where to cut the text so that no escape is split: at the first escape after `PIECE_LENGTH` characters. */
function endOfPiece(text: string, start: number): number {
  const end = text.indexOf('\\', start + PIECE_LENGTH);
  if (end < 0) return text.length;
  let first = end;
  while (first > start && text[first - 1] === '\\') first--;
  return end - ((end - first) % 2);
}

/** Undoes JSON's escapes from left to right. It needs no valid JSON, so it also works on a body that was cut short. */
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
  // A form is also searched as JSON, so that a search in quotes finds its whole values.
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

function patternFor(typed: string): string {
  const literal = escapeRegExp(typed);
  // Pages show JSON indented, so a key and value copied from one have spaces that the body may not.
  const spaced = literal.replace(/" *([:,]) */g, '"\\s*$1\\s*');
  // The typed quotes have three readings. All of them delimit strings, or all are inside a string, or the first and last
  // delimit a string and the others are inside it.
  const forms = [spaced, spaced.replaceAll('"', INNER_QUOTE), literal.replace(/(?!^)"(?!$)/g, INNER_QUOTE)];
  return [...new Set(forms)].join('|');
}

/**
 * `exact` is for whatever changes or exports data, because "Muller" may be another customer than "Müller". `any` ignores
 * case and accents.
 */
export type Spelling = 'exact' | 'any';

export interface TextSearch {
  /**
   * A piece of the typed text that a matching JSON body must contain as it is, unless the body has a `\u00…` escape.
   * The database uses it to skip bodies. It may be empty.
   */
  anchor: string;
  /** The anchor is in lower case, and says nothing about a body that has more than ASCII. */
  isFolded: boolean;
  matches(body: Buffer): boolean;
}

function searchWith(typed: string, isFolded: boolean): TextSearch {
  const spell = (text: string) => (isFolded ? foldLetters(text) : text).normalize();
  // The user may have copied the text from a raw body, with its escapes.
  const unescaped = unescapeJson(typed);
  const pattern = new RegExp([...new Set([typed, unescaped].map(spell))].map(patternFor).join('|'));
  const stretches = typed === unescaped ? spell(typed).split(/" *[:,] *|[^ -~]|["\\/']/) : [];
  return {
    anchor: stretches.reduce((longest, each) => (each.length > longest.length ? each : longest), ''),
    isFolded,
    matches: (body) => holds(body, (text) => pattern.test(spell(text))),
  };
}

/** Finds a text in bodies, however the sender escaped the text or composed its accents. */
export function searchFor(typed: string, spelling: Spelling = 'exact'): TextSearch {
  // Folding leaves nothing of a text that has only invisible characters, and an empty pattern would match every body.
  return searchWith(typed, spelling === 'any' && foldLetters(unescapeJson(typed)) !== '');
}
