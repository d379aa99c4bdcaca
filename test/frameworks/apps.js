// Builds the manual's examples as one project, and starts each of its apps as a process.
import { mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { examplesOf } from '../docs/pages.js';
import { launch, ROOT } from '../support/child.js';
import { freePort } from '../support/net.js';
import { createDatabase } from '../support/postgres.js';
import { KEYS } from '../support/sender.js';
import { writeFiles } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const HERE = fileURLToPath(new URL('.', import.meta.url));
const PROJECT = `${HERE}generated/`;
export const NEXT = `${HERE}node_modules/next/dist/bin/next`;
const NEXT_ENV = { NEXT_TELEMETRY_DISABLED: '1', NEXT_MANUAL_SIG_HANDLE: 'true' };

// Above the default limits of Fastify's and Nest's parsers.
export const MAX_BODY_BYTES = 2 * 2 ** 20;
export const TOKEN = 'token'.padEnd(32, '0');
export const PUBLIC_URL = 'https://hooks.example.com';

/** What the tests add to the options of the manual's inbox. */
function inboxWithTestOptions(example) {
  const imports = `import { basicAuth, portal, twilio } from 'webhook-inbox';\n`;
  const more = `maxBodyBytes: ${MAX_BODY_BYTES},
    publicUrl: '${PUBLIC_URL}',
    urlTokens: { portal: '${TOKEN}' },
    sources: {
      twilio: twilio(),
      basic: { ...portal(), signature: basicAuth() },
      quiet: { ...portal(), answer: { status: 204 }, urlCheck: ({ method }) => (method === 'GET' ? { body: 'here' } : undefined) },
    },
    keys: { twilio: '${TOKEN}1', basic: '${TOKEN}2', quiet: '${KEYS.portal}', `;
  const handlers = `handlers: {
    finder: defineHandler({
      on: 'portal:find',
      async handle({ payload }, { log }) {
        log.info({ kinds: (await getInbox().find(payload._id)).items.map(({ kind }) => kind) }, 'found');
      },
    }),
    slow: defineHandler({
      on: 'portal:slow',
      async handle(_event, { log }) {
        await new Promise((goOn) => {
          process.once('SIGTERM', () => setTimeout(goOn, 500));
          log.info('waiting');
        });
        log.info('finished');
      },
    }),`;
  return imports + example.replace('keys: { ', more).replace('handlers: {', handlers);
}

const LISTEN = `Number(process.env.PORT), '127.0.0.1'`;

/** Apps in which a parser reads the body first, and keeps its bytes. */
const KEEPING_APPS = {
  'nest-kept.ts': `
    import type { IncomingMessage, ServerResponse } from 'node:http';
    import { All, Controller, Module, Req, Res } from '@nestjs/common';
    import { NestFactory } from '@nestjs/core';
    import { getInbox } from './inbox.js';

    @Controller('webhooks')
    class Webhooks {
      @All(':source')
      receive(@Req() request: IncomingMessage, @Res() response: ServerResponse) {
        getInbox().router(request, response);
      }
    }
    @Module({ controllers: [Webhooks] })
    class AppModule {}

    await getInbox().start();
    await (await NestFactory.create(AppModule, { rawBody: true })).listen(${LISTEN});`,
  'fastify-kept.ts': `
    import Fastify from 'fastify';
    import { getInbox } from './inbox.js';

    const app = Fastify();
    app.addContentTypeParser('application/json', { parseAs: 'buffer' }, (_request, body, done) => done(null, body));
    app.all('/webhooks/*', (request, reply) => {
      getInbox().router(Object.assign(request.raw, { rawBody: request.body }), reply.hijack().raw);
    });
    await getInbox().start();
    await app.listen({ port: Number(process.env.PORT), host: '127.0.0.1' });`,
};

const EXPRESS_APP = `
  import express from 'express';
  import { getInbox } from './inbox.js';

  await getInbox().start();
  const server = express().use(getInbox().router, express.json()).listen(${LISTEN});
  process.once('SIGTERM', () => getInbox().stop().then(() => server.close()));`;

async function run(command, args, env) {
  const { code, stdout, stderr } = await launch(command, args, { cwd: PROJECT, env }).exited;
  if (code !== 0) throw new Error(`${args.join(' ')} failed:\n${stdout}${stderr}`);
}

export async function buildApps() {
  const examples = examplesOf('docs/guides/frameworks.md');
  const compilerOptions = { experimentalDecorators: true, allowImportingTsExtensions: false, noEmit: false };
  rmSync(PROJECT, { recursive: true, force: true });
  writeFiles(PROJECT, {
    ...examples,
    ...KEEPING_APPS,
    'inbox.ts': inboxWithTestOptions(examples['inbox.ts']),
    'express-server.ts': EXPRESS_APP,
    'package.json': '{ "type": "module" }',
    // tsc checks the types below.
    'next.config.js': `export default { turbopack: { root: ${JSON.stringify(ROOT)} }, typescript: { ignoreBuildErrors: true } };`,
    'tsconfig.apps.json': JSON.stringify({
      extends: `${ROOT}templates/tsconfig-template.json`,
      compilerOptions: { ...compilerOptions, rootDir: '.', outDir: 'out' },
      include: ['*.ts', 'app'],
    }),
  });
  mkdirSync(`${PROJECT}node_modules`);
  symlinkSync(ROOT, `${PROJECT}node_modules/webhook-inbox`);
  await run(`${ROOT}node_modules/.bin/tsc`, ['-p', 'tsconfig.apps.json']);
  // A build has no database and no keys.
  await run(process.execPath, [NEXT, 'build'], NEXT_ENV);
}

/** Each app has a database of its own. `file` is an example's name without `.ts`, or `next`. */
export async function startApp(file) {
  const database = await createDatabase(process.env.TEST_DATABASE_URL, process.env.TEST_MIGRATED_TEMPLATE);
  const port = await freePort();
  const env = {
    ...NEXT_ENV,
    DATABASE_URL: database.url,
    WEBHOOK_PRIVATE_KEY: KEYS.portal,
    HOST: '127.0.0.1',
    PORT: port,
  };
  const args = file === 'next' ? [NEXT, 'start', '--hostname', '127.0.0.1'] : [`out/${file}.js`];
  const app = launch(process.execPath, args, { cwd: PROJECT, env });
  app.url = `http://127.0.0.1:${port}`;
  app.databaseUrl = database.url;
  app.remove = () => app.kill().then(database.drop);
  app.listening = () =>
    eventually(async () => (await fetch(`${app.url}/webhooks/portal`)).status === 405, 60_000).catch(() => {
      throw new Error(`${file} did not start:\n${app.stdout}${app.stderr}`);
    });
  return app;
}
