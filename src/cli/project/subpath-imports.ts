import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { resolveImports } from 'resolve-pkg-maps';
import { compilerOptionsFor } from './compile.js';

function manifestAbove(path: string): string | undefined {
  const folder = dirname(path);
  const manifest = join(folder, 'package.json');
  if (existsSync(manifest)) return manifest;
  return folder === path ? undefined : manifestAbove(folder);
}

/** The files from which TypeScript could compile this JavaScript file. */
function sourcesOf(output: string, manifest: string): string[] {
  const folder = dirname(manifest);
  const { outDir, rootDir = '.' } = compilerOptionsFor(manifest);
  const moved = outDir ? [resolve(folder, rootDir, relative(resolve(folder, outDir), output))] : [];
  return [output, ...moved].flatMap((path) => [path.replace(/\.([cm]?)js$/, '.$1ts'), path.replace(/\.jsx?$/, '.tsx')]);
}

/**
 * `imports` in package.json may map `#name` to a `.js` file that exists only after a build. This returns the TypeScript
 * file behind it. Any other specifier comes back unchanged, so that the loader resolves it or reports it.
 */
export function resolveSubpathImport(specifier: string, importer: string): string {
  const manifest = manifestAbove(importer);
  if (!manifest) return specifier;
  let target: string | undefined;
  try {
    [target] = resolveImports(JSON.parse(readFileSync(manifest, 'utf8')).imports, specifier, ['node', 'import']);
  } catch {}
  const output = target?.startsWith('./') && resolve(dirname(manifest), target);
  if (!output || existsSync(output)) return specifier;
  return sourcesOf(output, manifest).find((path) => existsSync(path)) ?? specifier;
}
