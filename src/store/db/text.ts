/**
 * A text column can hold neither NUL nor half a surrogate pair, and a sender's text may have both. So it is stored as
 * the inside of a JSON string: ordinary text stays as it is, and different strings stay different.
 */
export function toStored(text: string): string {
  return /^[\w.: -]*$/.test(text) ? text : JSON.stringify(text).slice(1, -1);
}

export function fromStored(stored: string): string {
  return stored.includes('\\') ? JSON.parse(`"${stored}"`) : stored;
}
