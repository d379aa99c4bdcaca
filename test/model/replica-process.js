// One replica: an Express app around `createInbox` of the build that is named on the command line.
// The process serves one run after another, because starting a process costs more than a whole run.
import { AsyncLocalStorage } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import express from 'express';
import { listenOnLoopback } from '../support/net.js';
import { now } from './clock.js';
import { HANDLERS, LONG_DELAY_MS } from './handlers.js';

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
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    waiting.set(id, resolve);
    signal.addEventListener('abort', () => reject(signal.reason));
    tell('gate', { id, gate });
  }).finally(() => waiting.delete(id));
}

function handlerFor({ role, name, formerly }) {
  const { options, emits, readsParts, writes = true } = HANDLERS[role];
  const latestCall = new Map();

  async function call(events, ctx) {
    const id = randomUUID();
    const jobs = events.map((event) => ({
      eventId: event.id,
      payload: event.payload,
      idempotencyKey: ctx.idempotencyKey ?? ctx.idempotencyKeyOf(event),
      serialKey: options.serialKey?.(event),
    }));
    for (const event of events) latestCall.set(event.id, id);
    tell('call', { id, role, name, jobs, inRequest: requestContext.getStore() !== undefined });
    ctx.signal.addEventListener('abort', () => tell('end', { id, how: 'aborted' }));
    try {
      const marks = events.flatMap(({ payload }) => payload.marks ?? []);
      if (readsParts) for await (const part of ctx.parts()) marks.push(...part.payload.marks);
      await passGate(id, 'before', ctx.signal);
      for (const { id: eventId, payload } of writes ? events : [])
        await ctx.db.query('insert into effects (call, role, event_id, document, amount) values ($1, $2, $3, $4, $5)', [
          id,
          role,
          eventId,
          payload.document,
          payload.amount,
        ]);
      const emitted = emits?.(events[0], marks) ?? [];
      for (const emit of emitted) ctx.emit(...emit);
      const verdict = await passGate(id, 'after', ctx.signal);
      if (verdict in ERRORS) throw ERRORS[verdict](`Cannot handle ${marks.join(' and ')}`);
      tell('end', { id, how: 'returned', emitted });
    } catch (error) {
      tell('end', { id, how: 'threw' });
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
const COMMANDS = {
  async start({ options, handlers }) {
    inbox = createInbox({ ...options, handlers: handlers.map(handlerFor) });
    await inbox.start();
    const app = express().use((request, _response, next) => requestContext.run(request, next), inbox.router);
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
