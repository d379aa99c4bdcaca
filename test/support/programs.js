import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

export function findProgram(name, moreFolders = []) {
  const folders = [...process.env.PATH.split(delimiter), '/usr/sbin', ...moreFolders];
  return folders.map((folder) => join(folder, name)).find(existsSync);
}
