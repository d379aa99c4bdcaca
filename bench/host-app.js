// The inbox inside a user's app: `inbox.router` in Express, or `inbox.fetch` in Hono.
import { serve } from '@hono/node-server';
import express from 'express';
import { Hono } from 'hono';
import { KEYS } from '../test/support/sender.js';
import { benchHandler } from './handler.js';

const { BENCH_DOOR, BENCH_MODULE, DATABASE_URL, HOST, PORT } = process.env;
const { createInbox } = await import(BENCH_MODULE);
const inbox = createInbox({ databaseUrl: DATABASE_URL, keys: KEYS, handlers: { first: benchHandler('first') } });
await inbox.start();

if (BENCH_DOOR === 'fetch') {
  const app = new Hono().all('/webhooks/*', (c) => inbox.fetch(c.req.raw)).get('/readyz', (c) => c.text(''));
  serve({ fetch: app.fetch, hostname: HOST, port: Number(PORT) });
} else {
  express()
    .use(inbox.router)
    .get('/readyz', (_request, response) => response.end())
    .listen(PORT, HOST);
}
