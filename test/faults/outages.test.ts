import { expect, onTestFinished, test } from 'vitest';
import { startProxy } from '../support/net.js';
import { query } from '../support/postgres.js';
import { keysWritten, logged, makeProject, waitForSignal, writingHandler } from '../support/project.js';
import { call } from '../support/sender.js';
import { CAN_START_POSTGRES, ownPostgres } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const setReadOnly = async ({ url }, value) => {
  await query(url, `alter system set default_transaction_read_only = ${value}`);
  await query(url, 'select pg_reload_conf()');
  await eventually(async () => (await query(url, 'show transaction_read_only'))[0].transaction_read_only === value);
};

const OUTAGES = {
  crashed: { begin: ({ postgres }) => postgres.crash(), end: ({ postgres }) => postgres.start() },
  'shut down': { begin: ({ postgres }) => postgres.shutDown(), end: ({ postgres }) => postgres.start(), tags: 'slow' },
  'read-only': {
    begin: ({ postgres }) => setReadOnly(postgres, 'on'),
    end: ({ postgres }) => setReadOnly(postgres, 'off'),
    tags: 'slow',
  },
  silent: {
    begin: ({ proxy }) => Object.assign(proxy, { silent: true }),
    end: ({ proxy }) => Object.assign(proxy, { silent: false }),
    tags: 'slow',
  },
};

for (const [name, { begin, end, tags }] of Object.entries(OUTAGES))
  test.runIf(CAN_START_POSTGRES)(
    `while the database is ${name}, deliveries get 503, and afterwards all goes on by itself`,
    { tags },
    async () => {
      const postgres = await ownPostgres();
      const proxy = await startProxy(postgres.url);
      onTestFinished(proxy.close);
      const project = await makeProject(
        { 'handlers/write.ts': writingHandler({ after: waitForSignal('SIGUSR2', 'before') }) },
        { DATABASE_URL: proxy.url, LEASE_SECONDS: '3' },
      );
      const service = await project.serve();
      await service.send({ eventId: 'before' });
      await eventually(() => logged(service, 'waiting').length === 1);

      await begin({ postgres, proxy });
      service.child.kill('SIGUSR2');
      const startedAt = Date.now();
      const answers = await Promise.all([
        call(`${service.url}/readyz`),
        ...Array.from({ length: 100 }, () => service.send()),
      ]);
      expect(Date.now() - startedAt).toBeLessThan(8_000);
      expect(new Set(answers.map(({ status, headers }) => `${status} ${headers.get('retry-after')}`))).toEqual(
        new Set(['503 5']),
      );
      expect((await call(`${service.url}/healthz`)).status).toBe(200);

      await end({ postgres, proxy });
      await eventually(async () => (await call(`${service.url}/readyz`)).status === 200, 30_000);
      await eventually(async () => (await service.send({ eventId: 'after' })).status === 200, 30_000);
      await eventually(async () => (await keysWritten(project)).length >= 2, 50_000);
      expect(await keysWritten(project)).toEqual(['after', 'before']);
    },
  );

test.runIf(CAN_START_POSTGRES)(
  'with several hosts in the URL, it finds the one that takes writes, and follows a failover',
  { tags: 'slow' },
  async () => {
    const [postgres, standby] = [await ownPostgres(), await ownPostgres({ default_transaction_read_only: 'on' })];
    const proxy = await startProxy(postgres.url);
    onTestFinished(proxy.close);
    const hosts = [standby.url, proxy.url, postgres.url].map((url) => new URL(url).host);
    const DATABASE_URL = `postgres://postgres@${hosts[0]},${hosts[1]},localhost:${new URL(standby.url).port},${hosts[2]}/postgres`;
    const service = await (await makeProject({ 'handlers/write.ts': writingHandler() }, { DATABASE_URL })).serve();
    expect((await service.send({ eventId: 'before' })).status).toBe(200);

    proxy.close();
    await eventually(async () => (await service.send({ eventId: 'after' })).status === 200);
    await eventually(async () => (await query(postgres.url, `select from effects where key = 'after'`)).length === 1);
  },
);

test.runIf(CAN_START_POSTGRES)(
  'with synchronous_commit off, what was acknowledged still survives a crash',
  async () => {
    const postgres = await ownPostgres({ synchronous_commit: 'off', wal_writer_delay: '10s' });
    const project = await makeProject({}, { DATABASE_URL: postgres.url });
    const service = await project.serve();
    for (let n = 0; n < 20; n++) expect((await service.send()).status).toBe(200);
    await postgres.crash();
    await postgres.start();

    expect(await project.sql('select from webhook_inbox.events')).toHaveLength(20);
  },
);
