// JSON.parse rounds every number to a double, and on Node 20 a reviver cannot see the digits that were sent. So the
// rare number that would change is put in quotes before parsing.
import { JsonTokens } from './json-text.js';

const NUMBER = /^(-?)(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;
const KEPT_DECIMALS = 6;
// Any decimal of 15 digits survives a double, and 17 digits name any double.
const SAFE_DIGITS = 15;
const DOUBLE_DIGITS = 17;
const MAX_PRECISION = 100;

/** A number's significant digits, and how many of them come before its point. */
function decimalOf(text: string): { digits: string; point: number } {
  const [, , whole = '', fraction = '', exponent = '0'] = NUMBER.exec(text) ?? [];
  const digits = (whole + fraction).replace(/^0+/, '');
  return { digits, point: digits.length - fraction.length + Number(exponent) };
}

/** The whole part and first decimals of a finite number, as one run of digits. */
function keptDigits(text: string): string {
  const { digits, point } = decimalOf(text);
  const length = digits ? Math.max(0, point + KEPT_DECIMALS) : 0;
  return digits.slice(0, length).padEnd(length, '0');
}

/** Whether this is a JSON number that a JavaScript number cannot stand for. */
export function isInexact(text: string): boolean {
  if (text.length <= SAFE_DIGITS && !/e/i.test(text)) return false;
  const value = Number(text);
  if (/^-?[1-9]\d*$/.test(text)) return !Number.isSafeInteger(value);
  if (String(value) === text || !NUMBER.test(text)) return false;
  if (!Number.isFinite(value)) return true;
  if (keptDigits(text) === keptDigits(String(value))) return false;
  // C prints 0.97 as 0.96999999999999997. Such a sender had exactly this double, so parsing loses nothing.
  const { digits, point } = decimalOf(text);
  const isLongPrint = digits.length >= DOUBLE_DIGITS && digits.length <= MAX_PRECISION;
  if (!isLongPrint || point + KEPT_DECIMALS > SAFE_DIGITS) return true;
  return decimalOf(value.toPrecision(digits.length)).digits !== digits;
}

const IN_NUMBER = new Uint8Array(128);
for (const character of '0123456789.eE+-') IN_NUMBER[character.charCodeAt(0)] = 1;

const OVERFLOW = /\d[eE][+\d]\d\d+(?:[\s,\]}]|$)/;

/**
 * A quick test that lets most bodies skip the scan. A number with too many digits is at least 16 characters long, so it
 * is enough to look at every sixteenth character. Digits inside a string may give a false `true`, which only costs time.
 */
function mayHoldInexact(json: string): boolean {
  for (let at = SAFE_DIGITS; at < json.length; at += SAFE_DIGITS + 1) {
    if (!IN_NUMBER[json.charCodeAt(at)]) continue;
    let start = at;
    while (start > 0 && IN_NUMBER[json.charCodeAt(start - 1)]) start--;
    let end = at;
    while (end < json.length && IN_NUMBER[json.charCodeAt(end)]) end++;
    if (end - start > SAFE_DIGITS && json[start - 1] !== '"' && isInexact(json.slice(start, end))) return true;
    at = end - 1;
  }
  return OVERFLOW.test(json);
}

function quoteInexact(json: string): string {
  const tokens = new JsonTokens(json);
  const pieces: string[] = [];
  let copied = 0;
  for (let first = tokens.next(); first; first = tokens.next()) {
    if (!IN_NUMBER[first.charCodeAt(0)] || !isInexact(tokens.token)) continue;
    // A number in the place of a key is invalid JSON, and quotes would make it valid.
    if (new JsonTokens(json, tokens.end).next() === ':') continue;
    pieces.push(`${json.slice(copied, tokens.start)}"${tokens.token}"`);
    copied = tokens.end;
  }
  return pieces.join('') + json.slice(copied);
}

/** `JSON.parse`, but a number that it would change comes as a string of the digits that were sent. */
export const parseJson = (json: string): unknown => JSON.parse(mayHoldInexact(json) ? quoteInexact(json) : json);
