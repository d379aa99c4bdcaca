import { createHash } from 'node:crypto';

const CHARACTERS_PER_UPDATE = 16_384;

/**
 * A hash that is the same for equal JSON values, whatever the order of their keys. Stored events keep this hash, so its
 * input must never change. It does not recurse, because a body may be nested deeper than the call stack allows.
 */
export function hashOfValue(root: unknown): string {
  const hash = createHash('sha256');
  const waiting = [root];
  let text = '';
  while (waiting.length > 0) {
    const value = waiting.pop();
    if (typeof value !== 'object' || value === null) text += `${JSON.stringify(value)},`;
    else if (Array.isArray(value)) {
      text += `[${value.length},`;
      for (const item of value) waiting.push(item);
    } else {
      const keys = Object.keys(value).sort();
      text += `{${JSON.stringify(keys)}`;
      for (const key of keys) waiting.push((value as Record<string, unknown>)[key]);
    }
    if (text.length < CHARACTERS_PER_UPDATE) continue;
    hash.update(text);
    text = '';
  }
  return hash.update(text).digest('hex');
}
