import { createServer } from 'node:http';
import express from 'express';
import { send } from '../../dist/intake/answers.js';
import { withPrototypesOf } from '../../dist/intake/http/server.js';
import { Batcher } from '../../dist/runtime/batcher.js';
import { check } from './check.js';

/** Stock Express with a job per request, or with BENCH_TUNED our tuned Express feeding the queue in batches. */
export function serve({ addOne, addMany }) {
  const tuned = Boolean(process.env.BENCH_TUNED);
  const batcher = new Batcher({
    send: addMany,
    blamesAnItem: () => false,
    maxInFlight: 2,
    eagerItems: 32,
    maxItems: 256,
  });
  const app = express();
  app.post('/webhooks/:source', express.raw({ type: '*/*', limit: '32mb' }), async (request, response) => {
    const event = check(request.params.source, request.headers, request.body);
    if (!event) return response.sendStatus(401);
    await (tuned ? batcher.add(event) : addOne(event));
    if (tuned) send(response, { status: 200, body: '{"status":"accepted"}' });
    else response.json({ status: 'accepted' });
  });
  app.get('/readyz', (_request, response) => response.json({}));
  createServer(tuned ? withPrototypesOf(app) : {}, app).listen(process.env.PORT, '127.0.0.1');
}
