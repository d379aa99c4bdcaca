// Control characters can drive a terminal, and direction overrides can disguise what it shows.
const UNSAFE = /[\p{Cc}\p{Cs}\p{Bidi_Control}]/gu;

/** Spells out characters that would act rather than show. Inside a JSON string the result means the same. */
export function printable(text: string): string {
  return text.replace(UNSAFE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

export function printableLines(text: string): string {
  return text.split(/\r?\n/).map(printable).join('\n');
}
