import { createRequire, SourceMap, type SourceMapPayload } from 'node:module';
import { dirname } from 'node:path';
import { getTsconfig, type TsConfigJson } from 'get-tsconfig';
import { type TransformOptions, transformSync } from 'oxc-transform';
import { messageOf } from '../../runtime/user-error.js';

const HELPER_IMPORT = /"(@oxc-project\/runtime\/helpers\/\w+)"/g;

const require = createRequire(import.meta.url);
const tsconfigFiles = new Map();

/** The options of the nearest `tsconfig.json`, including those of the files that it extends. */
export function compilerOptionsFor(file: string): TsConfigJson.CompilerOptions {
  try {
    return getTsconfig(dirname(file), 'tsconfig.json', tsconfigFiles)?.config.compilerOptions ?? {};
  } catch (error) {
    throw new Error(
      `tsconfig.json cannot be read: ${messageOf(error)} What it extends must be there in production too, so list such a package under dependencies.`,
    );
  }
}

function toOxcOptions(options: TsConfigJson.CompilerOptions): TransformOptions {
  const { target, experimentalDecorators, emitDecoratorMetadata, jsx, jsxFactory, jsxFragmentFactory } = options;
  // get-tsconfig has already set useDefineForClassFields for the targets that imply it.
  const definesFields = options.useDefineForClassFields ?? !(target || experimentalDecorators);
  return {
    target: `node${process.versions.node}`,
    sourcemap: true,
    assumptions: { setPublicClassFields: !definesFields },
    typescript: {
      removeClassFieldsWithoutInitializer: !definesFields,
      onlyRemoveTypeImports: Boolean(options.verbatimModuleSyntax),
    },
    decorator: {
      legacy: Boolean(experimentalDecorators),
      emitDecoratorMetadata: Boolean(emitDecoratorMetadata),
      strictNullChecks: Boolean(options.strictNullChecks),
    },
    jsx:
      jsx === 'react'
        ? {
            runtime: 'classic',
            pragma: jsxFactory ?? 'React.createElement',
            pragmaFrag: jsxFragmentFactory ?? 'React.Fragment',
          }
        : { runtime: 'automatic', importSource: options.jsxImportSource ?? 'react' },
  };
}

export interface Compiled {
  code: string;
  mappings: string | undefined;
  /** Where a place in `code` came from. Lines count from 1, and columns from 0. */
  sourceLineOf(line: number, column: number): number;
}

/** TypeScript to JavaScript, one file at a time, as the file's `tsconfig.json` says. Types are not checked. */
export function compile(file: string, source: string): Compiled {
  const { code, map, errors } = transformSync(file, source, {
    ...toOxcOptions(compilerOptionsFor(file)),
    sourceType: 'module',
  });
  const error = errors.find(({ severity }) => severity === 'Error');
  if (error) {
    const line = Buffer.from(source).subarray(0, error.labels[0]?.start).toString().split('\n').length;
    throw new SyntaxError(`${error.message}\n  at ${file}:${line}`);
  }
  const places = new SourceMap(map as unknown as SourceMapPayload);
  return {
    mappings: map?.mappings,
    // The helpers are installed with this package, where the user's file may not find them.
    code: code.replace(HELPER_IMPORT, (_import, name) =>
      JSON.stringify(require.resolve(name.endsWith('/decorateMetadata') ? './decorator-metadata.js' : name)),
    ),
    sourceLineOf: (line, column) =>
      ((places.findEntry(line - 1, column) as { originalLine?: number }).originalLine ?? 0) + 1,
  };
}
