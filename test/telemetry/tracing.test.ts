import { mkdirSync, symlinkSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { context, propagation, trace } from '@opentelemetry/api';
import { NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { expect, onTestFinished, test } from 'vitest';
import { createInbox } from '../../src/index.js';
import { blocksOf, textOf } from '../docs/pages.js';
import { sendBacklog, startMock } from '../support/inbox.js';
import { logged, makeProject } from '../support/project.js';
import { portalBody, post, talonicBody } from '../support/sender.js';
import { migratedStorage, ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const PRODUCER = 4;
const CONSUMER = 5;
const FAILED = 2;
const URL_TOKEN = 'a-token-that-is-long-enough-to-be-used';

const HANDLERS = {
  'handlers/save.ts': `import { trace } from '@opentelemetry/api';
    export default { on: 'portal:*', retryDelayMs: () => 0, async handle(event, { db, emit, schedule, log, attempt }) {
      await db.query('select 1');
      if (attempt === 1) throw new RangeError(event.payload.note);
      trace.getTracer('app').startSpan('own work').end();
      log.info('saved');
      emit('app:saved', { note: event.payload.note });
      emit('app:due', {}, { delayMs: 1 });
      emit('app:part', {}, { group: { kind: 'all', id: 'private-id', part: 0, of: 1 } });
      schedule('app:quiet', {}, { key: 'private-timer', delayMs: 1 });
    } };`,
  'handlers/post.ts': `export default { on: 'app:saved', handle() {} };`,
  'handlers/joined.ts': `export default { on: 'app:all.complete', handle() {} };`,
  'handlers/quiet.ts': `export default { on: 'app:quiet', handle() {} };`,
  'handlers/remind.ts': `export default { on: 'app:due', handle() {} };`,
};

/** A project with the manual's tracing.mjs, and a collector that keeps what it is sent. */
async function tracedProject(files, imports = '') {
  const spans = [];
  const collector = await startMock(async (request, response) => {
    const { resourceSpans } = await json(request);
    for (const span of resourceSpans.flatMap(({ scopeSpans }) => scopeSpans).flatMap((scope) => scope.spans)) {
      const attributes = span.attributes.map(({ key, value }) => [key, Object.values(value)[0]]);
      spans.push({ ...span, attributes: Object.fromEntries(attributes) });
    }
    response.end('{}');
  });
  const project = await makeProject(
    { ...files, 'tracing.mjs': blocksOf(textOf('docs/operate/tracing.md'), 'js')[0] },
    {
      NODE_OPTIONS: `--import ./tracing.mjs ${imports}`,
      OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
      // So that only a stop exports them.
      OTEL_BSP_SCHEDULE_DELAY: '600000',
    },
  );
  const exporter = createRequire(import.meta.url).resolve('@opentelemetry/exporter-trace-otlp-http');
  mkdirSync(join(project.cwd, 'node_modules'));
  symlinkSync(/^.*?@opentelemetry/.exec(exporter)[0], join(project.cwd, 'node_modules/@opentelemetry'));
  return { project, spans, named: (name) => spans.filter((span) => span.name === name) };
}

async function stopAfter(count, services) {
  await eventually(async () => (await services[0].api.items('/jobs?state=done')).length === count);
  for (const service of services) expect((await service.kill('SIGTERM')).code).toBe(0);
}

test.each([['all'], ...(ON_POSTGRES ? [['worker', 'receiver']] : [])].map((roles) => ({ roles })))(
  'one trace shows the delivery, its attempts and the follow-up, with the roles $roles',
  { tags: 'slow' },
  async ({ roles }) => {
    const { project, spans, named } = await tracedProject(HANDLERS);
    const services = [];
    for (const ROLE of roles) services.push(await project.serve({ ROLE }));
    const [worker, receiver = worker] = services;
    const body = portalBody({ eventId: 'private-key', note: 'private-note' });
    await post(receiver.url, 'portal', body);
    await post(receiver.url, 'portal', body, {});
    await post(receiver.url, 'private-name', body, {});
    await stopAfter(5, services);

    const [delivery, refused] = named('send portal');
    const [failed, saved] = named('process save');
    const childOf = ({ traceId, spanId }) => ({ traceId, parentSpanId: spanId });
    const idsOf = ({ traceId, spanId }) => ({ trace_id: traceId, span_id: spanId });
    const { eventId } = logged(receiver, 'delivery')[0];
    const common = { 'messaging.system': 'webhook_inbox', 'messaging.message.id': eventId };
    expect(delivery).toMatchObject({ kind: PRODUCER, attributes: { ...common, 'webhook_inbox.outcome': 'accepted' } });
    expect(refused).toMatchObject({ status: { code: FAILED }, attributes: { 'error.type': 'signature_missing' } });
    expect(failed).toMatchObject({
      ...childOf(delivery),
      status: { code: FAILED },
      attributes: { 'error.type': 'RangeError', 'webhook_inbox.outcome': 'failed', 'webhook_inbox.attempt': 1 },
    });
    expect(saved).toMatchObject({
      ...childOf(delivery),
      kind: CONSUMER,
      attributes: { ...common, 'messaging.operation.type': 'process', 'webhook_inbox.outcome': 'done' },
    });
    expect(named('own work')).toMatchObject([childOf(saved)]);
    expect(named('process post')).toMatchObject([childOf(saved)]);
    expect(named('process joined')).toMatchObject([childOf(saved)]);
    expect(named('process quiet')).toMatchObject([{ links: [{ spanId: saved.spanId }] }]);
    expect(named('process remind')).toMatchObject([{ links: [{ spanId: saved.spanId }] }]);
    expect(named('process remind')[0].traceId).not.toBe(delivery.traceId);

    expect(logged(receiver, 'delivery')).toMatchObject([idsOf(delivery)]);
    expect(logged(worker, 'attempt failed')).toMatchObject([idsOf(failed)]);
    expect(logged(worker, 'saved')).toMatchObject([idsOf(saved)]);
    expect(JSON.stringify(spans)).not.toContain('private');
  },
);

test.runIf(ON_POSTGRES)("a batch's call links to each of its deliveries", { tags: 'slow' }, async () => {
  const { project, named } = await tracedProject({
    'handlers/all.ts': `export default { on: '*', handleBatch() {} };`,
  });
  const service = await project.serve();
  await sendBacklog(service, 'all', 3);
  await stopAfter(3, [service]);

  const calls = named('process all');
  const idsOf = (spans) => spans.map(({ spanId }) => spanId).sort();
  expect(idsOf(calls.flatMap(({ links }) => links))).toEqual(idsOf(named('send portal')));
  expect(calls.some(({ attributes }) => attributes['messaging.batch.message_count'] > 1)).toBe(true);
});

test.runIf(ON_POSTGRES)("a URL token is in no span, not even HTTP instrumentation's", { tags: 'slow' }, async () => {
  const http = `import { createRequire } from 'node:module';
    import { HttpInstrumentation } from '@opentelemetry/instrumentation-http';
    new HttpInstrumentation();
    createRequire(import.meta.url)('http');`;
  const { project, spans, named } = await tracedProject({ 'http.mjs': http }, '--import ./http.mjs');
  const service = await project.serve({ TALONIC_URL_TOKEN: URL_TOKEN });
  const statusOf = async (path) => (await post(service.url, path, talonicBody('job.started', {}), {})).status;
  expect(await statusOf(`talonic/${URL_TOKEN}`)).toBe(200);
  expect(await statusOf(`talonik/${URL_TOKEN}`)).toBe(404);
  await service.kill('SIGTERM');

  expect(named('send talonic')).toMatchObject([{ parentSpanId: named('POST')[0].spanId }]);
  expect(JSON.stringify(spans)).not.toContain(URL_TOKEN);
});

test.runIf(ON_POSTGRES)("an app's emit continues the app's trace, and keeps its sampling decision", async () => {
  new NodeTracerProvider().register();
  onTestFinished(() => {
    for (const api of [trace, context, propagation]) api.disable();
  });
  const seen = {};
  const handle = ({ payload }) => {
    seen[payload.name] = trace.getActiveSpan().spanContext();
  };
  const inbox = createInbox({
    ...(await migratedStorage()),
    role: 'worker',
    logLevel: 'silent',
    handlers: { note: { on: 'app:noted', handle } },
  });
  await inbox.start();
  onTestFinished(inbox.stop);
  const callers = {
    sampled: { traceId: 'a'.repeat(32), traceFlags: 1 },
    unsampled: { traceId: 'b'.repeat(32), traceFlags: 0 },
  };
  for (const [name, caller] of Object.entries(callers)) {
    const inside = trace.setSpanContext(context.active(), { ...caller, spanId: 'c'.repeat(16) });
    await context.with(inside, () => inbox.emit('app:noted', { name }, { key: name }));
  }

  await eventually(() => seen.sampled && seen.unsampled);
  expect(seen).toMatchObject(callers);
});
