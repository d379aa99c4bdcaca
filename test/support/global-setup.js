import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { openEmbedded } from '../../dist/store/db/embedded.js';
import { postgresProgram } from './postgres.js';
import { findBrowser, findProgram } from './programs.js';

function reportSkips() {
  const skipped = [
    !process.env.TEST_DATABASE_URL && 'the tests that need several connections, because TEST_DATABASE_URL is not set',
    process.env.TEST_DATABASE_URL &&
      !postgresProgram('initdb') &&
      'the tests that crash Postgres, because initdb was not found',
    !findBrowser() && "the dashboard's browser tests, because no Chromium was found",
    ...['openssl', 'pgbouncer', 'caddy', 'promtool'].map(
      (name) => !findProgram(name) && `the tests that need ${name}, which was not found`,
    ),
  ];
  for (const reason of skipped.filter(Boolean)) console.log(`Skipping ${reason}.`);
}

export default async function setUp() {
  reportSkips();
  if (process.env.TEST_DATABASE_URL) return undefined;
  // Creating an embedded database takes seconds, and copying one does not.
  const template = mkdtempSync(join(tmpdir(), 'inbox-template-'));
  await (await openEmbedded(template)).close();
  process.env.TEST_DATA_TEMPLATE = template;
  return () => rmSync(template, { recursive: true });
}
