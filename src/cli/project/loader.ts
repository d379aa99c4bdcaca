import { createRequire, Module } from 'node:module';
import { resolve } from 'node:path';
import { createJiti, type TransformOptions } from 'jiti';
import * as api from '../../index.js';
import * as recipes from '../../recipes/index.js';
import { UserError } from '../../runtime/user-error.js';
import { describeError, placeOf } from '../../telemetry/describe-error.js';
import { type Compiled, compile, compilerOptionsFor } from './compile.js';
import { resolveSubpathImport } from './subpath-imports.js';

const SUBPATH_IMPORTS = 'webhook-inbox/subpath-imports';

// This runs at the top of each of the user's modules. It is one line, so that the module keeps its line numbers.
const PRELUDE = [
  `'use strict';`,
  // jiti hands out each module behind a proxy that remembers the first value it read of an export. Two entities that
  // import each other would stay undefined for good, so the user's modules get each other's exports directly.
  `exports[Symbol.for('webhook-inbox.exports')] = exports;`,
  `jitiImport = ((load) => (...args) => load(...args).then((m) => m?.[Symbol.for('webhook-inbox.exports')] ?? m))(jitiImport);`,
  // jiti has no hook for resolving, and does not look for the TypeScript file behind a `#name`. `arguments[2]` is
  // `module`, a name that the user's code may declare again.
  `jitiImport = ((load, { filename }) => (id, ...rest) => String(id).startsWith('#')`,
  `? load('${SUBPATH_IMPORTS}').then((m) => load(m.resolveSubpathImport(id, filename), ...rest))`,
  `: load(id, ...rest))(jitiImport, arguments[2]);`,
].join(' ');

type Place = { line: number; column: number };
type BabelNode = { loc?: { start: Place; end: Place } | null };
type Babel = { types: { traverseFast(root: BabelNode, visit: (node: BabelNode) => void): void } };

/** Babel prints each node on the line that the node claims, so stack traces get the lines of the user's file. */
const keepLines = ({ sourceLineOf }: Compiled) => {
  const moved = ({ line, column }: Place) => ({ line: sourceLineOf(line, column), column });
  return ({ types }: Babel) => ({
    pre: ({ ast }: { ast: BabelNode }) =>
      types.traverseFast(ast, (node) => {
        node.loc &&= { start: moved(node.loc.start), end: moved(node.loc.start) };
      }),
  });
};

// This second jiti only turns imports into calls of the loader. That step is slow, so jiti caches it by its input.
const linker = createJiti(import.meta.url);
const compiledFiles = new Set<string>();

function transform(options: TransformOptions): { code: string } {
  const file = options.filename as string;
  compiledFiles.add(file);
  // Tells `serve --watch` of the app's own files that handlers import.
  if (process.env.WEBHOOK_INBOX_WATCHED && process.connected) process.send?.(file);
  const compiled = options.ts || file.endsWith('x') ? compile(file, options.source) : undefined;
  const babel = { comments: false, plugins: compiled ? [keepLines(compiled)] : [] };
  // The mappings become part of the cache's key, so the cache notices an edit that only moves lines.
  const source = compiled ? `${compiled.code}\n// ${compiled.mappings}` : options.source;
  return { code: PRELUDE + linker.transform({ ...options, source, ts: false, jsx: false, babel }) };
}

const createLoader = (file: string) =>
  createJiti(file, {
    transform,
    // This loader's own cache would not notice a changed tsconfig.json.
    fsCache: false,
    jsx: true,
    tsconfigPaths: true,
    virtualModules: {
      // Modules get the running copy of the package, so they need no installed one beside them.
      'webhook-inbox': api,
      'webhook-inbox/recipes': recipes,
      // A Next.js app marks its server code with this import. The real package throws everywhere but in such a bundler.
      'server-only': {},
      [SUBPATH_IMPORTS]: { resolveSubpathImport },
    },
  });

/** Node itself loads packages and plain JavaScript. Those get the installed `server-only`, so it must count as loaded. */
function emptyServerOnly(file: string): void {
  const require = createRequire(file);
  try {
    const path = require.resolve('server-only');
    require.cache[path] ??= Object.assign(new Module(path), { filename: path, loaded: true });
  } catch {
    // It is not installed.
  }
}

export const wasLoaded = (file: string) => compiledFiles.has(resolve(file));

/** The default export of one of the user's modules. */
export async function loadModule(file: string): Promise<unknown> {
  try {
    const path = resolve(file);
    // Reads tsconfig.json before jiti does, because jiti's errors about that file name no fix.
    compilerOptionsFor(path);
    emptyServerOnly(path);
    const module = await createLoader(path).import<{ default?: unknown }>(path);
    return module?.default;
  } catch (error) {
    const report = describeError(error);
    const place = placeOf(report);
    const message = report.message
      .trim()
      // Babel's own advice is about a Babel that the user cannot configure.
      .replace(
        /.*experimental syntax.*decorators.*?(?=\S+:\d+:\d+$)/s,
        'Decorators need "experimentalDecorators": true in tsconfig.json.\n  at ',
      );
    throw new UserError(`Cannot load ${file}: ${message}${place ? `\n  at ${place}` : ''}`);
  }
}
