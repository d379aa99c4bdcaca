import { onTestFinished } from 'vitest';
import { CLI, launch, ready } from './child.js';
import { query } from './postgres.js';
import { adminApi, portalBody, post, SECRETS } from './sender.js';
import { migratedStorage, tempFolder } from './storage.js';

export function launchForTest(command, args, options) {
  const running = launch(command, args, options);
  onTestFinished(() => running.kill());
  return running;
}

export function runCli(args, { input = '', ...options } = {}) {
  const running = launchForTest(process.execPath, [CLI, ...args], options);
  running.child.stdin.end(input);
  return running.exited;
}

/** A user's folder, in which the built command runs as real processes. */
export async function makeProject(files = {}, variables = {}) {
  const { databaseUrl, dataDir } = 'DATABASE_URL' in variables ? {} : await migratedStorage();
  const cwd = tempFolder(files);
  const env = {
    ...SECRETS,
    DATABASE_URL: databaseUrl,
    DATA_DIR: dataDir,
    HOST: '127.0.0.1',
    PORT: '0',
    ADMIN_PORT: '0',
    ...variables,
  };
  const start = (more = {}, args = []) =>
    launchForTest(process.execPath, [CLI, 'serve', ...args], { cwd, env: { ...env, ...more } });
  return {
    cwd,
    env,
    start,
    async serve(more, args) {
      const service = await ready(start(more, args));
      return Object.assign(service, {
        api: adminApi(service.adminUrl),
        send: (fields) => post(service.url, 'portal', portalBody(fields)),
      });
    },
    run: (args, more = {}) => runCli(args, { cwd, env: { ...env, ...more } }),
    sql: (text, values) => query(env.DATABASE_URL, text, values),
  };
}

/** A handler file that runs `before`, then writes the event's key to the table `effects`, then runs `after`. */
export const writingHandler = ({ before = '', after = '', options = '' } = {}) => `
  import { setTimeout as sleep } from 'node:timers/promises';
  export default {
    on: '*',
    retryDelayMs: () => 50,
    setup: ({ db }) => db.query('create table if not exists effects (key text, attempt int)'),
    async handle(event, { db, log, attempt }) {
      ${before};
      await db.query('insert into effects values ($1, $2)', [event.dedupeKey, attempt]);
      ${after};
    },
    ${options}
  };`;

/** A step for `writingHandler`: the first attempt of the event `key` logs "waiting", and goes on at `signal`. */
export const waitForSignal = (signal, key) => `
  if (event.dedupeKey === '${key}' && attempt === 1 && !globalThis.hasWaited)
    await new Promise((goOn) => { globalThis.hasWaited = true; process.once('${signal}', goOn); log.info('waiting'); })`;

export const keysWritten = async (project) =>
  (await project.sql('select key from effects order by key')).map(({ key }) => key);

export const logged = (service, message) => service.logs().filter(({ msg }) => msg === message);
