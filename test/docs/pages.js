import { mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { openDatabase } from '../../src/store/db/open.ts';
import { ROOT } from '../support/child.js';
import { eventually } from '../support/wait.js';

export const PAGES = [
  'README.md',
  ...readdirSync(`${ROOT}docs`, { recursive: true })
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];

/** The pages whose examples define sources. Together their examples make one project. */
export const SOURCE_PAGES = ['portal', 'talonic', 'presets', 'sources', 'signature-schemes'].map(
  (name) => `docs/senders/${name}.md`,
);

export const textOf = (page) => readFileSync(ROOT + page, 'utf8');

export const matchesIn = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);

export const blocksOf = (text, language) =>
  [...text.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'gms'))].map(([, block]) => block);

export const fileNameOf = (block) => /^\/\/ (\S+\.ts)\n/.exec(block)[1];

/** The TypeScript examples of these pages, by the file name in their first line. Of two versions of a file, the later one wins. */
export function examplesOf(...pages) {
  return Object.fromEntries(
    pages.flatMap((page) => blocksOf(textOf(page), 'ts')).map((block) => [fileNameOf(block), block]),
  );
}

export function linkPackages(folder) {
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(ROOT, join(folder, 'node_modules/webhook-inbox'));
  for (const name of ['@types', 'express', 'vitest'])
    symlinkSync(`${ROOT}node_modules/${name}`, join(folder, 'node_modules', name));
}

/** Stops the service, since the embedded database can be read only after that. Returns a function that runs a query. */
export async function tablesOf(project, service) {
  await service.kill('SIGTERM');
  const database = await openDatabase({
    databaseUrl: project.env.DATABASE_URL,
    dataDir: project.env.DATA_DIR,
    databasePoolSize: 4,
  });
  onTestFinished(database.close);
  return async (text) => (await database.admin.query(text)).rows;
}

/** Waits until there are `count` jobs, all done. */
export async function tablesAfter(count, project, service) {
  await eventually(async () => (await service.api.items('/jobs?state=done')).length === count, 40_000);
  expect(await service.api.items('/jobs')).toHaveLength(count);
  return tablesOf(project, service);
}
