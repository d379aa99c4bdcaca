import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { eventually } from './wait.js';

export const ROOT = fileURLToPath(new URL('../../', import.meta.url));
export const CLI = `${ROOT}dist/cli/main.js`;

/** Starts a program with only the variables given, and what any program needs. */
export function launch(command, args, { env, ...options } = {}) {
  const { PATH, HOME, LD_LIBRARY_PATH } = process.env;
  const child = spawn(command, args, { env: { PATH, HOME, LD_LIBRARY_PATH, ...env }, ...options });
  const running = { child, stdout: '', stderr: '', ended: false };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      running[stream] += text;
    });
  }
  running.exited = once(child, 'close').then(([code]) => Object.assign(running, { code, ended: true }));
  running.kill = (signal = 'SIGKILL') => {
    child.kill(signal);
    return running.exited;
  };
  running.logs = () =>
    running.stdout
      .split('\n')
      .slice(0, -1)
      .filter((line) => line.startsWith('{'))
      .map((line) => JSON.parse(line));
  return running;
}

/** Waits for the service's `count`th "ready" line, and adds its URLs to `running`. */
export async function ready(running, count = 1) {
  const line = () => running.logs().filter(({ msg }) => msg === 'ready')[count - 1];
  await eventually(() => running.ended || line(), 60_000);
  if (!line()) throw new Error(`The service did not start:\n${running.stderr}${running.stdout}`);
  return Object.assign(running, { url: line().url, adminUrl: line().adminUrl });
}
