import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { isAbsolute, normalize, sep } from 'node:path';
import { printable } from '../../telemetry/printable.js';
import { readManifest } from './manifest.js';

const NAME = 'webhook-inbox';
// npm takes a path with or without `file:`. pnpm and Yarn also write `link:`.
const PATH_SPEC = /^(?:(?:file|link):|(?=[./]|~\/|[^:]+\.tgz$))(.+)$/;
// The line of templates/Dockerfile that decides what `npm ci` can see.
const COPIES_ONLY_THE_TOP = /^COPY package\*\.json \*\.tgz \.\/\s+RUN npm ci/m;

const forShell = (path: string) => (/^[\w./:~@-]+$/.test(path) ? path : `'${path.replaceAll("'", `'\\''`)}'`);

/** Why `npm ci` in the image would not find this path. */
function flawOfPath(path: string): string | undefined {
  const [first, ...rest] = normalize(path).split(sep).filter(Boolean);
  if (isAbsolute(path) || first === '..' || first === '~') return 'That path is outside the folder that Docker copies';
  const isCopied = rest.length === 0 && path.endsWith('.tgz');
  if (!isCopied && COPIES_ONLY_THE_TOP.test(readFileSync('Dockerfile', 'utf8')))
    return 'The Dockerfile copies only the .tgz files that are beside package.json';
  return undefined;
}

function pathWarning(path: string): string | undefined {
  const shown = printable(path);
  const cause = `The image will not build, because package.json installs ${NAME} from ${shown}.`;
  const flaw = flawOfPath(path);
  const install = `npm install ./${NAME}-*.tgz`;
  if (flaw) return `${cause} ${flaw}.\nIn the project's folder, run: npm pack ${forShell(shown)} && ${install}`;
  if (!existsSync(path))
    return `${cause} That file is missing.\nPut the file back, or run npm pack on your clone of ${NAME}, and then: ${install}`;
  if (spawnSync('git', ['check-ignore', '--quiet', '--', path]).status === 0)
    return `Git ignores ${shown}, so a host that builds from your repository cannot install ${NAME}.\nRun: git add --force ${forShell(shown)}`;
  return undefined;
}

/** Why the image of the working directory's Dockerfile would lack this package. A project with no Dockerfile has no image. */
export function imageWarnings(): string[] {
  if (!existsSync('Dockerfile')) return [];
  const { dependencies, devDependencies } = readManifest().entries;
  const spec = dependencies?.[NAME];
  if (!spec && devDependencies?.[NAME])
    return [
      `The image will not have ${NAME}, because it leaves out devDependencies.\nIn package.json, move ${NAME} to dependencies.`,
    ];
  const path = PATH_SPEC.exec(spec ?? '')?.[1];
  const warning = path && pathWarning(path);
  return warning ? [warning] : [];
}
