import { execFile, fork } from 'node:child_process';
import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, mkdirSync, openSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { SECRETS } from '../test/support/sender.js';
import { eventually } from '../test/support/wait.js';
import { scratch } from './load.js';
import { INBOX_MAIN, inboxModule } from './options.js';
import { unusedPort } from './ports.js';
import { handlersOf } from './work-kinds.js';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

export const US = 'webhook-inbox';

const inbox = { script: INBOX_MAIN, unfinished: `select from webhook_inbox.jobs where handler <> 'slow' limit 1` };
const mounted = (door) => ({
  ...inbox,
  script: here('host-app.js'),
  env: { BENCH_DOOR: door, BENCH_MODULE: inboxModule('index.js') },
});
const boss = {
  script: here('peers/pg-boss.js'),
  unfinished: `select from pgboss.job where state < 'completed' and name <> 'slow' limit 1`,
};
const graphile = {
  script: here('peers/graphile-worker.js'),
  unfinished: `select from graphile_worker._private_jobs where task_id in (select id from graphile_worker._private_tasks where identifier <> 'slow') limit 1`,
};
const tuned = { peer: 'tuned', env: { BENCH_TUNED: '1' } };

/** `unfinished` finds a job whose completion is not yet in the database. */
export const CONTENDERS = {
  [US]: inbox,
  'with handleBatch': { ...inbox, env: { BENCH_TUNED: '1' } },
  'with a key': { ...inbox, env: { ENCRYPTION_KEY: randomBytes(32).toString('base64') } },
  'inbox.router': mounted('router'),
  'inbox.fetch': mounted('fetch'),
  'pg-boss': { ...boss, peer: 'stock' },
  'graphile-worker': { ...graphile, peer: 'stock' },
  DBOS: {
    script: here('peers/dbos.js'),
    unfinished: `select from dbos.workflow_status where status <> 'SUCCESS' limit 1`,
    peer: 'stock',
  },
  'batched pg-boss': { ...boss, ...tuned },
  'batched graphile-worker': { ...graphile, ...tuned },
  'bare node:http': { script: here('peers/bare.js'), unfinished: 'select where false' },
};

/** Starts one process of a contender, on default settings, with its log going to a file. */
async function launch(database, { name = US, work = 'light', env }) {
  const cwd = join(scratch, randomUUID());
  mkdirSync(join(cwd, 'handlers'), { recursive: true });
  for (const handler of handlersOf(work)) {
    const module = `import { benchHandler } from '${new URL('handler.js', import.meta.url)}';\nexport default benchHandler('${handler}');`;
    writeFileSync(join(cwd, 'handlers', `${handler}.ts`), module);
  }
  const [port, adminPort] = [await unusedPort(), await unusedPort()];
  const own = {
    DATABASE_URL: database.url,
    HOST: '127.0.0.1',
    PORT: port,
    ADMIN_PORT: adminPort,
    BENCH_WORK: work,
    NODE_ENV: 'production',
  };
  const allEnv = { ...SECRETS, ...own, ...CONTENDERS[name].env, ...env };
  const log = openSync(join(cwd, 'log'), 'w');
  const startedAt = performance.now();
  const child = fork(CONTENDERS[name].script, ['serve'], {
    cwd,
    env: allEnv,
    execArgv: process.env.BENCH_NODE_FLAGS?.split(' ') ?? [],
    stdio: ['ignore', log, 'inherit', 'ipc'],
  });
  closeSync(log);
  const killAtExit = () => child.kill('SIGKILL');
  process.on('exit', killAtExit);
  const exited = once(child, 'exit');
  const whileRunning = (promise) =>
    Promise.race([promise, exited.then(([code]) => Promise.reject(new Error(`${name} ended with ${code}.`)))]);
  const url = `http://127.0.0.1:${port}`;
  const server = {
    name,
    work,
    database,
    url,
    adminUrl: `http://127.0.0.1:${adminPort}`,
    /** With `finishing`, the process also learns that the benchmark only waits for its last jobs. */
    async report(finishing = false) {
      child.send({ finishing });
      return (await whileRunning(once(child, 'message')))[0];
    },
    /** Runs a command of the inbox with this process's settings. */
    command: (...words) => promisify(execFile)(process.execPath, [INBOX_MAIN, ...words], { cwd, env: allEnv }),
    async stop() {
      process.off('exit', killAtExit);
      // Ours stops by itself, which lets --cpu-prof write its file.
      child.kill(CONTENDERS[name].script === INBOX_MAIN ? 'SIGTERM' : 'SIGKILL');
      await exited;
      rmSync(cwd, { recursive: true });
    },
  };
  await whileRunning(eventually(async () => child.exitCode ?? (await fetch(`${url}/readyz`)).ok, 60_000, 10));
  return { ...server, readyMs: performance.now() - startedAt };
}

/** Runs `use` with `count` processes on one database. */
export async function withServers(database, { count, ...launching }, use) {
  const launches = await Promise.allSettled(Array.from({ length: count }, () => launch(database, launching)));
  const servers = launches.flatMap(({ value }) => value ?? []);
  try {
    for (const { reason } of launches) if (reason) throw reason;
    return await use(servers);
  } finally {
    await Promise.all(servers.map((server) => server.stop()));
  }
}

export const withServer = (database, launching, use) =>
  withServers(database, { ...launching, count: 1 }, ([server]) => use(server));
