// Postgres as providers run it.
import { chmodSync } from 'node:fs';
import { makeAuthority } from './certificates.js';
import { freePort } from './net.js';
import { giveAway, query, unprivileged } from './postgres.js';
import { findProgram } from './programs.js';
import { launchForTest } from './project.js';
import { ownPostgres, tempFolder } from './storage.js';
import { eventually } from './wait.js';

/** Its certificate is for localhost and 127.0.0.1, from the private CA `ca`. */
export async function postgresWithTls(settings = {}) {
  const { folder, ca, issue } = makeAuthority();
  const { certFile, keyFile } = issue('database');
  for (const path of [folder, certFile, keyFile]) chmodSync(giveAway(path), 0o700);
  return { ca, ...(await ownPostgres({ ssl: 'on', ssl_cert_file: certFile, ssl_key_file: keyFile, ...settings })) };
}

/** In transaction mode. Resolves to the URL of the same database through it. */
export async function startPgBouncer(databaseUrl, poolSize = 6) {
  const url = new URL(databaseUrl);
  const port = await freePort();
  const settings = `[databases]\n* = host=${url.hostname} port=${url.port} user=${url.username} password=${url.password || 'none'}
[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = ${port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction
default_pool_size = ${poolSize}\nserver_round_robin = 1`;
  const cwd = giveAway(tempFolder({ 'pgbouncer.ini': settings }));
  launchForTest(findProgram('pgbouncer'), ['pgbouncer.ini'], { cwd, ...unprivileged() });
  url.host = `127.0.0.1:${port}`;
  await eventually(() => query(url.href, 'select'));
  return url.href;
}

/** The ways to a database that this machine can test. */
export const ROUTES = {
  directly: (url) => url,
  ...(findProgram('pgbouncer') && { 'behind PgBouncer': startPgBouncer }),
};
