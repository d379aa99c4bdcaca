import { chmodSync, readFileSync, statSync, truncateSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { postgresProgram, query } from '../support/postgres.js';
import { keysWritten, launchForTest, makeProject, writingHandler } from '../support/project.js';
import { CAN_START_POSTGRES, ownPostgres } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { blocksOf, textOf } from './pages.js';

const [backUp, backUpWithCompose, restore, restoreWithCompose] = blocksOf(textOf('docs/operate/backups.md'), 'sh');

// With no Docker engine, what would run in the postgres container runs here, against the server in PGHOST and PGPORT.
const DOCKER = `#!/bin/sh
case "$*" in
  'compose exec -T postgres '*) shift 4; exec "$@" ;;
  'compose stop inbox' | 'compose up --detach'*) ;;
  *) exit 1 ;;
esac`;

/** A server with the role and the database `inbox`. */
async function server() {
  const { url } = await ownPostgres();
  await query(url, 'create role inbox login');
  await query(url, 'create database inbox owner inbox');
  const { hostname, port, host } = new URL(url);
  return { PGHOST: hostname, PGPORT: port, as: (role) => `postgres://${role}@${host}/inbox` };
}

describe.runIf(CAN_START_POSTGRES)('the backup runbook', () => {
  test.each([
    ['as an administrator', backUp, restore],
    ['with Compose', backUpWithCompose, restoreWithCompose],
  ])('%s, keeps the last good dump, and restores onto a server where the inbox has run', async (_, save, load) => {
    const [old, fresh] = [await server(), await server()];
    const files = { 'handlers/write.ts': writingHandler(), 'bin/docker': DOCKER };
    const project = await makeProject(files, { DATABASE_URL: old.as('inbox') });
    const dump = join(project.cwd, 'inbox.dump');
    chmodSync(join(project.cwd, 'bin/docker'), 0o755);
    const PATH = `${project.cwd}/bin:${dirname(postgresProgram('initdb'))}:${process.env.PATH}`;
    async function follow(script, { PGHOST, PGPORT, as }) {
      const urls = { DATABASE_URL: as('inbox'), NEW_DATABASE_URL: as('postgres') };
      const env = { PATH, PGHOST, PGPORT, INBOX_ROLE: 'inbox', ...urls };
      const { code, stderr } = await launchForTest('sh', ['-c', script], { cwd: project.cwd, env }).exited;
      return code === 0 ? 'done' : `failed: ${stderr}`;
    }
    const before = await project.serve();
    await before.send({ eventId: 'kept' });
    await eventually(async () => (await keysWritten(project)).length === 1);
    await query(old.as('postgres'), 'create role reader; grant select on effects, webhook_inbox.events to reader');

    expect(await follow(save, old)).toBe('done');
    expect(statSync(dump).mode & 0o077).toBe(0);
    const good = readFileSync(dump);
    expect(await follow(save, { ...old, PGHOST: project.cwd, as: () => `postgres:///x?host=${project.cwd}` })).toMatch(
      'failed',
    );
    expect(readFileSync(dump).equals(good)).toBe(true);

    expect(await follow(load, fresh)).toBe('done');
    await query(
      fresh.as('inbox'),
      `insert into effects values ('later', 1); create table webhook_inbox.of_a_later_build ()`,
    );
    expect(await follow(load, fresh)).toBe('done');
    truncateSync(dump, good.length >> 1);
    expect(await follow(load, fresh)).toMatch('failed');

    const after = await project.serve({ DATABASE_URL: fresh.as('inbox') });
    expect((await after.send({ eventId: 'kept' })).body.status).toBe('duplicate');
    await after.api('/replay', { state: 'done', handler: 'write' });
    const keys = async () => (await query(fresh.as('inbox'), 'select key from effects')).map(({ key }) => key);
    await eventually(async () => (await keys()).length === 2);
    expect(await keys()).toEqual(['kept', 'kept']);
  });
});
