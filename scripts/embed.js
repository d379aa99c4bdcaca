// Compiles the SQL and the dashboard's assets into modules, so that a bundled app needs none of our files on disk.
import { hash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { parse } from 'node:path';

const ROOT = new URL('../', import.meta.url);
const CALL = /\bwebhook_inbox\.(\w+)(?=\()/g;

/** By file name. Line ends are made alike, so that a checkout on Windows gives the same hash. */
function readFolder(folder) {
  const names = readdirSync(new URL(folder, ROOT)).filter((name) => !name.startsWith('.'));
  const textOf = (name) => readFileSync(new URL(`${folder}/${name}`, ROOT), 'utf8').replaceAll('\r\n', '\n');
  return Object.fromEntries(names.sort().map((name) => [name, textOf(name)]));
}

function writeModule(name, constants) {
  const lines = Object.entries(constants).map(([key, value]) => `export const ${key} = ${JSON.stringify(value)};\n`);
  mkdirSync(new URL('src/generated', ROOT), { recursive: true });
  writeFileSync(new URL(`src/generated/${name}.ts`, ROOT), `// Written by scripts/embed.js.\n${lines.join('')}`);
}

const functions = new Map(Object.entries(readFolder('sql')).map(([file, text]) => [parse(file).name, text]));
// One hash for the whole set, so that it covers whatever a function calls.
const set = hash('sha256', JSON.stringify([...functions])).slice(0, 12);
const installedName = (name) => `webhook_inbox.${name}_${set}`;

// Postgres resolves the calls of a `language sql` function when it is created, so callees go first.
const statements = new Map();
function add(name) {
  if (statements.has(name)) return;
  const text = functions.get(name).replace(CALL, (call, callee) => {
    if (!functions.has(callee)) return call;
    if (callee !== name) add(callee);
    return installedName(callee);
  });
  statements.set(name, text);
}
for (const name of functions.keys()) add(name);

writeModule('sql', {
  MIGRATIONS: readFolder('migrations'),
  FUNCTION_SET: set,
  FUNCTIONS: [...statements.values()],
  fn: Object.fromEntries([...functions.keys()].map((name) => [name, installedName(name)])),
});
writeModule('assets', { ASSETS: readFolder('assets') });
