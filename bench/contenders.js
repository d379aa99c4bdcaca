import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, mkdirSync, openSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { freePort } from '../test/support/net.js';
import { SECRETS } from '../test/support/sender.js';
import { eventually } from '../test/support/wait.js';
import { scratch } from './load.js';
import { handlersOf } from './work-kinds.js';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

const graphile = {
  script: here('peers/graphile-worker.js'),
  unfinished: `select from graphile_worker._private_jobs where task_id in (select id from graphile_worker._private_tasks where identifier <> 'slow') limit 1`,
};

/** `unfinished` finds a job whose completion is not yet in the database. */
export const CONTENDERS = {
  'webhook-inbox': {
    // Another build's main.js can stand in, to see what a change did.
    script: process.env.BENCH_INBOX ?? here('../dist/cli/main.js'),
    unfinished: `select from webhook_inbox.jobs where handler <> 'slow' limit 1`,
  },
  'pg-boss': {
    script: here('peers/pg-boss.js'),
    unfinished: `select from pgboss.job where state < 'completed' and name <> 'slow' limit 1`,
  },
  'graphile-worker': graphile,
  'batched graphile-worker': { ...graphile, env: { BENCH_TUNED: '1' } },
  'bare node:http': { script: here('peers/bare.js'), unfinished: 'select where false' },
};

/** Starts one process of a contender, on default settings, with its log going to a file. */
export async function launch(name, databaseUrl, work = 'light', moreEnv = {}) {
  const cwd = join(scratch, randomUUID());
  mkdirSync(join(cwd, 'handlers'), { recursive: true });
  for (const handler of handlersOf(work)) {
    const module = `import { benchHandler } from '${new URL('handler.js', import.meta.url)}';\nexport default benchHandler('${handler}');`;
    writeFileSync(join(cwd, 'handlers', `${handler}.ts`), module);
  }
  const [port, adminPort] = [await freePort(), await freePort()];
  const own = {
    DATABASE_URL: databaseUrl,
    HOST: '127.0.0.1',
    PORT: port,
    ADMIN_PORT: adminPort,
    BENCH_WORK: work,
    NODE_ENV: 'production',
  };
  const log = openSync(join(cwd, 'log'), 'w');
  const startedAt = performance.now();
  const child = fork(CONTENDERS[name].script, ['serve'], {
    cwd,
    env: { ...SECRETS, ...own, ...CONTENDERS[name].env, ...moreEnv },
    execArgv: process.env.BENCH_NODE_FLAGS?.split(' ') ?? [],
    stdio: ['ignore', log, 'inherit', 'ipc'],
  });
  closeSync(log);
  const killAtExit = () => child.kill('SIGKILL');
  process.on('exit', killAtExit);
  const url = `http://127.0.0.1:${port}`;
  await eventually(async () => (await fetch(`${url}/readyz`)).ok, 60_000, 10);
  return {
    url,
    adminUrl: `http://127.0.0.1:${adminPort}`,
    cwd,
    readyMs: performance.now() - startedAt,
    async report() {
      child.send('report');
      return (await once(child, 'message'))[0];
    },
    async stop() {
      process.off('exit', killAtExit);
      // Ours stops by itself, which lets --cpu-prof write its file.
      if (child.kill(name === 'webhook-inbox' ? 'SIGTERM' : 'SIGKILL')) await once(child, 'exit');
      rmSync(cwd, { recursive: true });
    },
  };
}
