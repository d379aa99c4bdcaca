import { createServer } from 'node:http';
import express from 'express';
import { ACCEPTED, send } from '../../dist/intake/answers.js';
import { withPrototypesOf } from '../../dist/intake/http/server.js';
import { Batcher } from '../../dist/runtime/batcher.js';
import { CREATE_TABLE, INSERT, WORK, work } from '../work.js';
import { check } from './check.js';

export async function handlerOn(pool) {
  if (WORK !== 'insert') return work;
  await pool.query(CREATE_TABLE);
  return async (name, payload) => {
    const client = await pool.connect();
    await client.query('begin');
    await client.query(INSERT, [payload.eventId, payload.status]);
    await client.query('commit');
    client.release();
    work(name, payload);
  };
}

/** Stock Express with a job per request, or with BENCH_TUNED our tuned Express feeding the queue in batches. */
export function serve({ addOne, addMany }) {
  const tuned = Boolean(process.env.BENCH_TUNED);
  const batcher = new Batcher({ send: addMany, blamesAnItem: () => false, flights: 2, eagerItems: 32, maxItems: 256 });
  const app = express();
  app.post('/webhooks/:source', express.raw({ type: '*/*', limit: '32mb' }), async (request, response) => {
    const event = check(request.params.source, request.headers, request.body);
    if (!event) return response.sendStatus(401);
    await (tuned ? batcher.add(event) : addOne(event));
    if (tuned) send(response, ACCEPTED);
    else response.json({ status: 'accepted' });
  });
  app.get('/readyz', (_request, response) => response.json({}));
  createServer(tuned ? withPrototypesOf(app) : {}, app).listen(process.env.PORT, '127.0.0.1');
}
