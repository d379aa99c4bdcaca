import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

export function findProgram(name, moreFolders = []) {
  const folders = [...process.env.PATH.split(delimiter), '/usr/sbin', ...moreFolders];
  return folders.map((folder) => join(folder, name)).find(existsSync);
}

export const findBrowser = () =>
  process.env.TEST_BROWSER ??
  ['chromium', 'chromium-browser', 'google-chrome'].map((name) => findProgram(name)).find(Boolean);
