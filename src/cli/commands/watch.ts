import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { basename, resolve, sep } from 'node:path';
import { watch } from 'chokidar';
import { createMutex } from '../../runtime/async.js';
import { WATCHED_VARIABLE } from '../../runtime/watched.js';
import { inspectEnvironment } from '../project/settings.js';
import { stopSignal } from '../stop-signal.js';

// Editors save in several steps.
const SETTLE_MS = 150;

/** Runs `serve` as a child, and restarts it when a handler, a source, a file that they import or a setting changes. */
export async function serveAndWatch(): Promise<void> {
  // The environment is copied before `.env` is read, so that each child reads it afresh.
  const env = { ...process.env, [WATCHED_VARIABLE]: '1' };
  const { settings } = inspectEnvironment();
  const mutex = createMutex();
  let child: ChildProcess | undefined;

  function start(): void {
    child = fork(process.argv[1] as string, ['serve'], { env });
    child.on('message', (file) => {
      if (typeof file !== 'string' || isRelated(file)) return;
      wanted.push(file + sep);
      watcher.add(file);
    });
    child.once('exit', (code) => {
      child = undefined;
      if (code) console.error('Waiting for a change before trying again.');
    });
  }

  async function stop(): Promise<void> {
    if (child?.kill('SIGTERM')) await once(child, 'exit');
  }

  // Watching the parent folder also catches a folder that does not exist yet.
  const wanted = [settings.handlersDir, settings.sourcesDir, '.env', 'tsconfig.json'].map(
    (path) => resolve(path) + sep,
  );
  const isRelated = (path: string) =>
    wanted.some((root) => root.startsWith(path + sep) || (path + sep).startsWith(root));
  const watcher = watch(['.', settings.handlersDir, settings.sourcesDir], {
    ignoreInitial: true,
    ignored: (path) => !isRelated(resolve(path)) || basename(path) === 'node_modules',
  });
  let timer: NodeJS.Timeout | undefined;
  watcher.on('all', (_change, path) => {
    if (!/\.([cm]?[jt]sx?|json|env)$/.test(path) || /\.(test|spec)\./.test(basename(path))) return;
    clearTimeout(timer);
    timer = setTimeout(() => {
      console.error(`Restarting, because ${path} changed.`);
      void mutex(() => stop().then(start));
    }, SETTLE_MS);
  });

  start();
  await stopSignal();
  clearTimeout(timer);
  await watcher.close();
  await mutex(stop);
}
