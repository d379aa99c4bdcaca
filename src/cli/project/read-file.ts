import { closeSync, openSync, readFileSync, readSync } from 'node:fs';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { messageOf, UserError } from '../../runtime/user-error.js';

const MAX_TEXT_BYTES = 2 ** 20;

const FIXES: Record<string, string> = {
  ENOENT: 'There is no such file',
  EISDIR: 'It is a folder, which Docker makes when the file to mount is missing',
  EACCES: 'Let this user read it',
};

export function readUserFile(path: string): Buffer<ArrayBuffer> {
  try {
    return readFileSync(path);
  } catch (error) {
    throw new UserError(`Cannot read ${path}: ${messageOf(error)}`);
  }
}

/** Stops one byte past `limit`, since a pipe or a device has no size to check first. */
function readUpTo(path: string, limit: number): Buffer {
  const bytes = Buffer.alloc(limit + 1);
  const file = openSync(path, 'r');
  try {
    let length = 0;
    for (let count = 1; count > 0 && length <= limit; length += count)
      count = readSync(file, bytes, length, bytes.length - length, null);
    return bytes.subarray(0, length);
  } finally {
    closeSync(file);
  }
}

/** A small file of settings or secrets. `flaw` goes after the file's name in a message, and quotes nothing. */
export function readTextFile(path: string): { text: string } | { flaw: string } {
  let bytes: Buffer;
  try {
    bytes = readUpTo(path, MAX_TEXT_BYTES);
  } catch (error) {
    const { code = '' } = error as NodeJS.ErrnoException;
    return { flaw: `cannot be read: ${code}. ${FIXES[code] ?? 'Check the path'}` };
  }
  if (bytes.length > MAX_TEXT_BYTES) return { flaw: 'is over 1 MiB. Check that it is the right file' };
  // Goes by the byte-order mark, as a browser does, so a file that PowerShell wrote as UTF-16 reads the same.
  const text = legacyHookDecode(bytes, 'utf-8');
  return text.includes('\0') ? { flaw: 'is not UTF-8 text. Save it as UTF-8' } : { text };
}
