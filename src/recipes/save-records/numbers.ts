import { refuse } from './misfit.js';

const DECIMAL = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d+))?$/i;
// A JavaScript number carries rounding noise, as in 0.1 + 0.2. So a difference after the sixth decimal is ignored.
const NOISE = 1e-6;

/** A number's digits without zeros at either end, and how many decimals it needs. For 1500 that count is -2. */
function decimalOf(text: string): { digits: string; decimals: number } {
  const [, , whole = '', fraction = '', exponent = '0'] = DECIMAL.exec(text) ?? [];
  const all = (whole + fraction).replace(/^0+/, '');
  let length = all.length;
  while (all[length - 1] === '0') length--;
  const decimals = length === 0 ? Number.NEGATIVE_INFINITY : fraction.length - Number(exponent) - (all.length - length);
  return { digits: all.slice(0, length), decimals };
}

function numberText(value: unknown): string {
  const text = typeof value === 'object' ? '' : String(value).trim();
  if (DECIMAL.test(text)) return text;
  return refuse('is not a plain number. Return one such as 1280.5 or "1280.50", with no units or thousands separators');
}

export function integerText(value: unknown): string {
  const text = Number.isInteger(value) ? BigInt(value as number).toString() : numberText(value);
  return /^[+-]?\d+$/.test(text) ? text : refuse('is not a whole number. Round it, or make the column numeric');
}

/** `scale` is how many decimals the column keeps. */
export function decimalText(value: unknown, scale: number): string {
  const text = numberText(value);
  if (decimalOf(text).decimals <= scale) return text;
  if (typeof value === 'number' && decimalOf(value.toFixed(6)).decimals <= scale) return text;
  return refuse('would be rounded. Round it yourself, or give the column more decimals');
}

/** What Postgres prints for a `real`: the shortest number that leads to the same 32 bits. */
function asReal(number: number): number {
  const stored = Math.fround(number);
  for (let digits = 1; digits < 9; digits++) {
    const shorter = Number(stored.toPrecision(digits));
    if (Math.fround(shorter) === stored) return shorter;
  }
  return Number(stored.toPrecision(9));
}

export function floatText(value: unknown, bits: 32 | 64): string {
  const text = numberText(value);
  const stored = bits === 32 ? asReal(Number(text)) : Number(text);
  if (typeof value === 'number' && Math.abs(stored - value) < NOISE) return text;
  const [given, kept] = [decimalOf(text), decimalOf(String(stored))];
  if (given.digits === kept.digits && given.decimals === kept.decimals) return text;
  return refuse('has more digits than this type keeps. Make the column numeric');
}
