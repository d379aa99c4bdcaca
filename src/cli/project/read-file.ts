import { readFileSync } from 'node:fs';
import { messageOf, UserError } from '../../runtime/user-error.js';

export function readUserFile(path: string): Buffer<ArrayBuffer> {
  try {
    return readFileSync(path);
  } catch (error) {
    throw new UserError(`Cannot read ${path}: ${messageOf(error)}`);
  }
}
