// Shows JSON to people: with the characters that its escapes stand for, wherever a reader can see those characters.
import { indentedPieces, meaningOf, opens } from '../sources/json-text.js';
import { printable } from '../telemetry/printable.js';

/** Characters that show nothing, or that look like an ordinary space. */
const INVISIBLE = /(?! )[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Z}]/gu;

export const escapeOf = (character: string) =>
  character.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

export const revealInvisible = (text: string) => printable(text).replace(INVISIBLE, escapeOf);

/** Undoes a token's needless escapes, so that a sender's "M\u00fcller" reads "Müller". The result means the same. */
export function spell(token: string): string {
  const meaning = token.includes('\\') ? meaningOf(token) : token;
  return revealInvisible(meaning === token ? token : JSON.stringify(meaning));
}

/**
 * Indents an object or array. Each further line of a string is indented too, and its quotes stay escaped, so it cannot
 * pass for a field.
 */
export function readableJson(text: string): string {
  if (!opens(text.trimStart()[0])) return text;
  let lineStart = '\n';
  const pieces = [...indentedPieces(text.trimStart(), spell)].map((piece) => {
    if (piece[0] === '\n') lineStart = piece;
    if (piece[0] !== '"') return piece;
    return piece.replace(/((?:\\r)?\\n)|\\./g, (other, lineBreak) => (lineBreak ? `${lineStart}    ` : other));
  });
  return pieces.join('');
}
