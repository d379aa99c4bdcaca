// One replica: an Express app around `createInbox` of the build that is named on the command line.
// The process serves one run after another, because starting a process costs more than a whole run.
import { AsyncLocalStorage } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import express from 'express';
import pg from 'pg';
import { listenOnLoopback } from '../support/net.js';
import { now } from './clock.js';
import { SECRET, withSecret } from './documents.js';
import { HANDLERS, LONG_DELAY_MS, ROLLED_BACK, TIMER } from './handlers.js';

const { createInbox, PermanentError, RetryLater } = await import(pathToFileURL(join(process.argv[2], 'dist/index.js')));

const requestContext = new AsyncLocalStorage();
const waiting = new Map();
const tell = (kind, fields) => process.send({ kind, at: now(), ...fields });

// The messages quote the payload, as real ones do.
const ERRORS = {
  fail: (message) => new Error(message),
  die: (message) => new PermanentError(message),
  defer: (message) => new RetryLater({ delayMs: LONG_DELAY_MS, message }),
};

/** Waits until the test says how to go on. */
function passGate(id, gate, signal) {
  signal?.throwIfAborted();
  return new Promise((resolve, reject) => {
    waiting.set(id, resolve);
    signal?.addEventListener('abort', () => reject(signal.reason));
    tell('gate', { id, gate });
  }).finally(() => waiting.delete(id));
}

/** As an ORM's `transaction()` does it. */
async function transaction(client, work, ending) {
  await client.query('begin');
  const result = await work(client);
  await client.query(ending);
  return result;
}

async function jobTransaction(ctx, work, ending) {
  const client = await ctx.pg.connect();
  await transaction(client, work, ending).finally(() => client.release());
}

/** `caller` is a job's context, or the inbox together with `options`. */
const moveTimer = (caller, { key, payload, delayMs }, options) =>
  payload ? caller.schedule(TIMER, payload, { key, delayMs, ...options }) : caller.unschedule(TIMER, key, options);

function handlerFor({ role, name, formerly }) {
  const { options, emits, timerCall, readsParts, ignoresSignal, usesTransactions, writes = true } = HANDLERS[role];
  const latestCall = new Map();

  async function call(events, ctx) {
    const id = randomUUID();
    const jobs = events.map((event) => ({
      eventId: event.id,
      payload: event.payload,
      idempotencyKey: ctx.idempotencyKey ?? ctx.idempotencyKeyOf(event),
      serialKey: options.serialKey?.(event),
      partitionKey: options.partition?.key(event),
    }));
    for (const event of events) latestCall.set(event.id, id);
    tell('call', { id, role, name, jobs, storedName: ctx.handler, inRequest: requestContext.getStore() !== undefined });
    const signal = ignoresSignal ? undefined : ctx.signal;
    async function write(db) {
      const insert = 'insert into effects (call, role, event_id, document, amount) values ($1, $2, $3, $4, $5)';
      for (const event of events)
        await db.query(insert, [id, role, event.id, event.payload.document, event.payload.amount]);
    }
    let verdict;
    try {
      const marks = events.flatMap(({ payload }) => payload.marks ?? []);
      if (readsParts) {
        const places = [];
        for await (const { payload } of ctx.parts()) {
          marks.push(...payload.marks);
          places.push(payload.place);
        }
        tell('parts', { id, places });
      }
      ctx.log.info({ ownNote: [SECRET, ...marks].join(' ') }, 'the call has begun');
      await passGate(id, 'before', signal);
      if (usesTransactions) {
        // Neither of these may leave anything behind: not the row, and not the setting that hides the table.
        await jobTransaction(ctx, write, 'rollback');
        await jobTransaction(ctx, (client) => client.query('set local search_path = pg_catalog'), 'commit');
      }
      if (writes) await write(ctx.db);
      const emitted = (emits?.(events[0], marks) ?? []).map((emit) => emit.with(1, withSecret(emit[1])));
      for (const emit of emitted) ctx.emit(...emit);
      const timer = timerCall?.(events[0], id);
      if (timer) moveTimer(ctx, timer);
      verdict = await passGate(id, 'after', signal);
      if (verdict in ERRORS) throw ERRORS[verdict](`Cannot handle ${[SECRET, ...marks].join(' and ')}`);
      if (verdict === 'roll back an emit')
        await jobTransaction(
          ctx,
          () => ctx.emit(ROLLED_BACK, {}, { key: id, ...(options.batchSize && { from: events[0] }) }),
          'rollback',
        );
      tell('end', { id, how: 'returned', verdict, emitted, timer });
    } catch (error) {
      tell('end', { id, how: ctx.signal.aborted ? 'aborted' : 'threw', verdict, error: error.message });
      throw error;
    }
  }

  return {
    name,
    formerly,
    maxAttempts: 3,
    // A failed job stays pending until an operator retries it.
    retryDelayMs: () => LONG_DELAY_MS,
    onError: (_error, { event, outcome }) => tell('onError', { id: latestCall.get(event.id), outcome }),
    ...(options.batchSize ? { handleBatch: call } : { handle: (event, ctx) => call([event], ctx) }),
    ...options,
  };
}

let inbox;
let server;

const APP_CALLS = {
  emit: ({ type, payload, key, group }, db) => inbox.emit(type, payload, { key, group, db }),
  timer: (call, db) => moveTimer(inbox, call, { db }),
};

/** The app's own route, which calls the inbox in a transaction of its own. That transaction stays open for `lingerMs`. */
const appRoute = (databaseUrl) => async (request, response) => {
  const { ending, lingerMs = 0, ...call } = request.body;
  const work = async (db) => sleep(lingerMs, await APP_CALLS[request.params.call](call, db));
  const client = new pg.Client(databaseUrl).on('error', () => {});
  try {
    await client.connect();
    response.json(await transaction(client, work, ending));
  } catch {
    response.status(503).json({});
  } finally {
    await client.end();
  }
};

const COMMANDS = {
  async start({ options, handlers }) {
    inbox = createInbox({ ...options, handlers: handlers.map(handlerFor) });
    await inbox.start();
    const app = express().use((request, _response, next) => requestContext.run(request, next), inbox.router);
    app.post('/app/:call', express.json({ type: () => true }), appRoute(options.databaseUrl));
    app.use('/viewer', inbox.admin({ actor: () => ({ name: 'Vera', access: 'viewer' }) }));
    server = createServer(app);
    return { url: `http://127.0.0.1:${await listenOnLoopback(server)}` };
  },
  async stop() {
    await inbox.stop();
    server.close().closeAllConnections();
  },
};

process.on('message', async ({ kind, ...fields }) => {
  if (kind === 'verdict') return waiting.get(fields.id)?.(fields.verdict);
  tell('reply', await COMMANDS[kind](fields).catch((error) => ({ error: error.stack })));
});
process.on('disconnect', () => process.exit());
setInterval(() => tell('pulse'), 100);
tell('reply');
