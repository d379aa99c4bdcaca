const PLAIN = /^[\w.:-]*$/;
const EXTENSION = /\.[a-z][a-z\d]{1,4}$/i;

// What Unicode does not split into a plain letter and an accent.
const STAND_INS: Record<string, string> = {
  ß: 'ss',
  æ: 'ae',
  œ: 'oe',
  ø: 'o',
  ł: 'l',
  đ: 'd',
  ı: 'i',
  ς: 'σ',
};
const HAS_STAND_IN = new RegExp(`[${Object.keys(STAND_INS).join('')}]`, 'g');

export const isFileName = (text: string) => EXTENSION.test(text);

/** The text without case and accents, and with one kind of apostrophe and of dash. */
export function foldLetters(text: string): string {
  if (!/[^ -_a-~]/.test(text)) return text.toLowerCase();
  return text
    .replace(/[‘’‚ʼ′´`]/g, "'")
    .normalize('NFKD')
    .toLowerCase()
    .replace(/[\u0300-\u036f]|\p{Cf}/gu, '')
    .replace(HAS_STAND_IN, (letter) => STAND_INS[letter] as string)
    .replace(/[\p{Pd}−]/gu, '-');
}

/**
 * The form in which a name is stored and looked up, so that it matches however a person types it.
 * Stored refs have been through it: after a change here, raise `REFS_VERSION`.
 */
export function fold(text: string): string {
  if (PLAIN.test(text)) return text.toLowerCase();
  const folded = foldLetters(text.replace(/[“”„″]/g, '"'))
    .replace(/\s+/g, ' ')
    .trim();
  return /[/\\]/.test(folded) && isFileName(folded) ? folded.split(/[/\\]/).filter(Boolean).join('/') : folded;
}

/** Starts a stored name that lacks some of its folders. No folded text has this character. */
export const CUT = '…';
const MAX_TAILS = 6;

/** A folded file name without its first folders, down to the bare name: `b/c.pdf` and `c.pdf` for `a/b/c.pdf`. */
export function tailsOf(folded: string): string[] {
  if (!folded.includes('/') || !isFileName(folded)) return [];
  const steps = folded.split('/').slice(1).slice(-MAX_TAILS);
  return steps.map((_, from) => steps.slice(from).join('/'));
}

/**
 * The stored names that a typed name matches. Folders are ignored on one side only. A slash may be part of a name, and
 * `Factura 11/2026.pdf` is not `Factura 12/2026.pdf`.
 */
export function storedFormsOf(typed: string): string[] {
  const folded = fold(typed);
  return isFileName(folded) ? [folded, CUT + folded, ...tailsOf(folded)] : [folded];
}
