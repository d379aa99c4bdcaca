import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { reachServer } from '../../src/store/db/reach.js';
import { parseDatabaseUrl } from '../../src/store/db/url.js';
import { HAS_OPENSSL, makeAuthority } from '../support/certificates.js';
import { postgresWithTls } from '../support/hosts.js';
import { query } from '../support/postgres.js';
import { CAN_START_POSTGRES, ON_POSTGRES, tempFolder } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const outcomeOf = (url: string) =>
  reachServer(url).then(
    ({ protection }) => protection,
    ({ message }) => message,
  );

describe('parameters of DATABASE_URL', () => {
  test.runIf(ON_POSTGRES)('that only tune Prisma or libpq do not stop the start', async () => {
    const tuning =
      'pool=true&max_connection_lifetime=60&max_idle_connection_lifetime=30&sslaccept=accept_invalid_certs&' +
      'gssdelegation=0&krbsrvname=postgres&max_protocol_version=latest&min_protocol_version=3.0&sslcertmode=allow';
    await expect(reachServer(`${process.env.TEST_DATABASE_URL}?${tuning}`)).resolves.toHaveProperty('facts');
  });

  test.each([
    ['gssencmode=require', 'use sslmode'],
    ['requirepeer=postgres', "socket's folder"],
    ['sslcrldir=/crls', 'in sslcrl'],
    ['sslcertmode=require', 'verify-full'],
    ['min_protocol_version=3.2', 'version 3.0'],
    ['service=live', 'in the URL'],
    ['channel_binding=required', 'require, prefer, disable'],
    ['sslaccept=Strict', 'strict, accept_invalid_certs'],
  ])('that ask for security which the inbox cannot give are refused with a fix: %s', (parameter, fix) => {
    expect(() => parseDatabaseUrl(`postgres://localhost/inbox?${parameter}`)).toThrow(fix);
  });

  test('are not ignored when they come from a variable', () => {
    vi.stubEnv('PGGSSENCMODE', 'require');
    onTestFinished(() => void vi.unstubAllEnvs());
    expect(() => parseDatabaseUrl('postgres://localhost/inbox')).toThrow('gssencmode (from PGGSSENCMODE)');
  });

  test.runIf(CAN_START_POSTGRES && HAS_OPENSSL)('that ask for security are honoured', async () => {
    const clients = makeAuthority();
    const { certFile, keyFile } = clients.issue('certified');
    const identity = join(tempFolder(), 'identity.p12');
    execFileSync('openssl', [
      'pkcs12',
      '-export',
      '-in',
      certFile,
      '-inkey',
      keyFile,
      '-out',
      identity,
      '-passout',
      'pass:x',
    ]);
    const postgres = await postgresWithTls();
    await query(
      postgres.url,
      `create role certified login; create role scram login password 'x'; create role clear login password 'x';
       set password_encryption = md5; create role hashed login password 'x'`,
    );
    writeFileSync(`${postgres.folder}/clients.crt`, clients.ca.cert);
    await query(postgres.url, `alter system set ssl_ca_file = 'clients.crt'`);
    const methods = { certified: 'cert', scram: 'scram-sha-256', clear: 'password', hashed: 'md5', postgres: 'trust' };
    const rules = Object.entries(methods).map(([role, method]) => `hostssl all ${role} all ${method}`);
    writeFileSync(`${postgres.folder}/pg_hba.conf`, rules.join('\n'));
    await query(postgres.url, 'select pg_reload_conf()');
    const as = (role: string) => `postgres://${role}:x@127.0.0.1:${new URL(postgres.url).port}/postgres?`;
    await eventually(async () => (await outcomeOf(as('certified'))).includes('certificate'));
    const refused = (method: string) => expect.stringContaining(`sign-in method is ${method},`);
    const ca = postgres.ca.certFile;
    const expected = {
      [`${as('scram')}require_auth=scram-sha-256`]: 'unverified',
      [`${as('scram')}require_auth=scram-sha-256&channel_binding=require`]: 'unverified',
      [`${as('scram')}require_auth=!password,!md5,!none`]: 'unverified',
      [`${as('scram')}require_auth=md5`]: refused('scram-sha-256'),
      [`${as('hashed')}require_auth=md5,password`]: 'unverified',
      [`${as('hashed')}require_auth=scram-sha-256`]: refused('md5'),
      [`${as('clear')}require_auth=!password`]: refused('password'),
      [`${as('postgres')}require_auth=scram-sha-256`]: refused('none'),
      [`${as('postgres')}require_auth=none`]: 'unverified',
      [`${as('scram')}require_auth=scram`]: expect.stringContaining('must list some of'),
      [`${as('scram')}require_auth=md5,!password`]: expect.stringContaining('must list some of'),
      [`${as('scram')}sslmode=require&sslaccept=accept_invalid_certs`]: 'unverified',
      [`${as('scram')}sslmode=require&sslaccept=strict`]: expect.stringContaining('For a private CA'),
      [`${as('scram')}sslmode=require&sslcert=${ca}`]: 'unverified',
      [`${as('scram')}sslaccept=strict&sslcert=${ca}`]: 'verified',
      [`${as('scram')}sslaccept=strict&sslcert=${clients.ca.certFile}`]: expect.stringContaining('For a private CA'),
      [`${as('scram')}sslmode=verify-full&sslaccept=accept_invalid_certs`]: expect.stringContaining('For a private CA'),
      [`${as('certified')}sslcert=${ca}&sslidentity=${identity}&sslpassword=x`]: 'verified',
      [`${as('certified')}sslcert=${certFile}&sslkey=${keyFile}`]: 'unverified',
      [`${as('certified')}sslcert=${certFile}&sslkey=${keyFile}&sslcertmode=disable`]:
        expect.stringContaining('client certificate'),
    };

    const outcomes = await Promise.all(Object.keys(expected).map(async (url) => [url, await outcomeOf(url)]));
    expect(Object.fromEntries(outcomes)).toEqual(expected);
  });
});
