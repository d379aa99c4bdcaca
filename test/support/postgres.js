import { execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { freePort } from './net.js';
import { findProgram } from './programs.js';
import { eventually } from './wait.js';

// Debian keeps the server's programs off the PATH.
const DEBIAN = '/usr/lib/postgresql';
const debianFolders = existsSync(DEBIAN)
  ? readdirSync(DEBIAN)
      .map((version) => join(DEBIAN, version, 'bin'))
      .reverse()
  : [];

export const postgresProgram = (name) => findProgram(name, debianFolders);

/** Postgres and PgBouncer refuse to run as root. */
export function unprivileged() {
  const idOf = (flag) => Number(execFileSync('id', [flag, 'nobody']));
  return process.getuid?.() === 0 ? { uid: idOf('-u'), gid: idOf('-g') } : {};
}

export function giveAway(path) {
  const { uid, gid } = unprivileged();
  if (uid) chownSync(path, uid, gid);
  return path;
}

export async function query(url, text, values) {
  const client = new pg.Client(url).on('error', () => {});
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** An empty database, or a copy of the database named `template`. */
export async function createDatabase(serverUrl, template) {
  const name = `inbox_${randomUUID().replaceAll('-', '')}`;
  await query(serverUrl, `create database ${name}${template ? ` template ${template}` : ''}`);
  const url = new URL(serverUrl);
  url.pathname = name;
  return { name, url: url.href, drop: () => query(serverUrl, `drop database ${name} with (force)`) };
}

const serverFolder = () => giveAway(mkdtempSync(join(tmpdir(), 'inbox-postgres-')));
const optionsIn = (folder) => ({ ...unprivileged(), cwd: folder, stdio: 'ignore' });

/** Runs initdb in a new temporary folder, and returns that folder. */
export function initCluster() {
  if (!postgresProgram('initdb')) throw new Error("Postgres's initdb was not found. Install Postgres 14 or later.");
  const folder = serverFolder();
  execFileSync(
    postgresProgram('initdb'),
    ['-D', folder, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--locale=C', '--no-sync'],
    optionsIn(folder),
  );
  return folder;
}

/** A test run calls initdb once, because a copy of its folder is many times quicker. */
function newCluster() {
  const template = process.env.TEST_CLUSTER_TEMPLATE;
  if (!template) return initCluster();
  const folder = serverFolder();
  execFileSync('cp', ['-R', `${template}/.`, folder], optionsIn(folder));
  return folder;
}

/** A server of our own on loopback, with initdb's default settings but for `settings`. */
export async function startPostgres(settings = {}) {
  const folder = newCluster();
  const options = optionsIn(folder);
  const port = await freePort();
  const url = `postgres://postgres@127.0.0.1:${port}/postgres`;
  const all = { port, listen_addresses: '127.0.0.1', unix_socket_directories: folder, ...settings };
  const flags = Object.entries(all).flatMap(([name, value]) => ['-c', `${name}=${value}`]);

  let server;
  async function halt(signal) {
    if (server.kill(signal)) await once(server, 'exit');
  }
  async function start() {
    server = spawn(postgresProgram('postgres'), ['-D', folder, ...flags], options);
    await eventually(() => query(url, 'select'), 120_000);
  }
  const haltAtExit = () => server.kill('SIGQUIT');
  process.on('exit', haltAtExit);
  await start();
  return {
    url,
    folder,
    start,
    shutDown: () => halt('SIGINT'),
    /** Ends every process at once, with no checkpoint. What was not flushed is lost. */
    crash: () => halt('SIGQUIT'),
    async remove() {
      process.off('exit', haltAtExit);
      await halt('SIGQUIT');
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
