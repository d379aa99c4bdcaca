import { readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { blocksOf, textOf } from '../docs/pages.js';
import { HAS_OPENSSL } from '../support/certificates.js';
import { ROOT, ready } from '../support/child.js';
import { postgresWithTls } from '../support/hosts.js';
import { startMock } from '../support/inbox.js';
import { query } from '../support/postgres.js';
import { launchForTest } from '../support/project.js';
import { KEYS, post, TOKEN, talonicBody } from '../support/sender.js';
import { CAN_START_POSTGRES, tempFolder, writeFiles } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { sh } from './shell.js';

const APP = {
  'package.json': '{ "type": "module" }',
  'tsconfig.base.json': JSON.stringify({
    compilerOptions: {
      strict: true,
      skipLibCheck: true,
      module: 'preserve',
      noEmit: true,
      paths: { '@/*': ['./src/*'] },
    },
  }),
  'tsconfig.json': '{ "extends": "./tsconfig.base.json" }',
  'src/schema.ts': `
    import { numeric, pgTable, text } from 'drizzle-orm/pg-core';
    export const invoices = pgTable('invoices', { number: text().primaryKey(), total: numeric().notNull() });`,
  'src/events.ts': `
    import 'webhook-inbox';
    declare module 'webhook-inbox' { interface AppEvents { 'invoice.saved': { number: string } } }`,
  'handlers/save-invoices.ts': `
    import { drizzle } from 'drizzle-orm/node-postgres';
    import { defineHandler } from 'webhook-inbox';
    import { invoices } from '@/schema';
    export default defineHandler({
      on: 'talonic:run.completed',
      async handle({ payload }, { pg, emit }) {
        const rows = payload.data.records.map(({ data }) => ({ number: String(data.number), total: String(data.total) }));
        await drizzle(pg).insert(invoices).values(rows);
        for (const { number } of rows) emit('app:invoice.saved', { number }, { key: number });
      },
    });`,
  'handlers/post-to-erp.ts': `
    import { defineHandler } from 'webhook-inbox';
    export default defineHandler({
      on: 'app:invoice.saved',
      handle: ({ payload }) => fetch(process.env.ERP_URL!, { method: 'POST', body: payload.number }),
    });`,
  'handlers/save-invoices.spec.ts': `throw new Error('This is no handler.');`,
  'secrets/talonic': `${KEYS.talonic}\n`,
  'secrets/admin': `${TOKEN}\n`,
};

test.runIf(CAN_START_POSTGRES && HAS_OPENSSL)(
  'a project with aliases, an ORM, secrets in files and 9 connections over TLS runs a job and its follow-up in one trace',
  async () => {
    const postgres = await postgresWithTls();
    await query(
      postgres.url,
      `create role app login connection limit 9; create schema webhook_inbox authorization app;
       create table invoices (number text primary key, total numeric not null); grant all on invoices to app`,
    );
    const [posted, spans] = [[], []];
    const mock = await startMock(async (request, response) => {
      const body = await text(request);
      if (request.url === '/erp') posted.push(body);
      else
        spans.push(
          ...JSON.parse(body).resourceSpans.flatMap((each) => each.scopeSpans.flatMap((scope) => scope.spans)),
        );
      response.end('{}');
    });
    const cwd = tempFolder(APP);
    const tracing = textOf('docs/operate/tracing.md');
    writeFiles(cwd, {
      'tracing.mjs': blocksOf(tracing, 'js')[0],
      'database-ca.crt': readFileSync(postgres.ca.certFile),
      'secrets/database': `postgres://app@localhost:${new URL(postgres.url).port}/postgres?sslmode=verify-full&sslrootcert=database-ca.crt\n`,
      '.env': `DATABASE_URL_FILE=secrets/database\nTALONIC_WEBHOOK_SECRET_FILE=secrets/talonic\nADMIN_TOKEN_FILE=secrets/admin
HOST=127.0.0.1\nPORT=0\nADMIN_PORT=0\nERP_URL=${mock.url}/erp\n`,
    });
    await sh(`npm install drizzle-orm@0.45 pg && npm pack ${ROOT} && npm install ./webhook-inbox-*.tgz`, cwd);
    await sh(`${blocksOf(tracing, 'sh')[0]}${ROOT}node_modules/.bin/tsc --types node`, cwd);

    const env = { NODE_OPTIONS: '--import ./tracing.mjs', OTEL_EXPORTER_OTLP_ENDPOINT: mock.url };
    const service = await ready(launchForTest('node_modules/.bin/webhook-inbox', ['serve'], { cwd, env }));
    const numbers = Array.from({ length: 30 }, (_, n) => `INV-${n}`);
    const run = (number) => talonicBody('run.completed', { records: [{ data: { number, total: 1280.5 } }] });
    const answers = await Promise.all(numbers.map((number) => post(service.url, 'talonic', run(number))));
    expect(answers.map(({ body }) => body.status)).toEqual(numbers.map(() => 'accepted'));
    await eventually(() => posted.length >= numbers.length);
    const sessions = `select distinct ssl from pg_stat_ssl join pg_stat_activity using (pid) where usename = 'app'`;
    expect(await query(postgres.url, sessions)).toEqual([{ ssl: true }]);
    expect((await service.kill('SIGTERM')).code).toBe(0);

    expect(posted.sort()).toEqual(numbers.sort());
    expect(await query(postgres.url, 'select count(*)::int, sum(total) from invoices')).toEqual([
      { count: 30, sum: '38415.0' },
    ]);
    expect(service.logs().filter(({ level }) => level >= 40)).toEqual([]);
    const pathTo = (span) =>
      span ? [...pathTo(spans.find(({ spanId }) => spanId === span.parentSpanId)), span.name] : [];
    expect(spans.filter(({ name }) => name === 'process post-to-erp').map(pathTo)).toEqual(
      numbers.map(() => ['send talonic', 'process save-invoices', 'process post-to-erp']),
    );
  },
);
