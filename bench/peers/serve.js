import { createServer } from 'node:http';
import express from 'express';
import { send } from '../../dist/intake/answers.js';
import { withPrototypesOf } from '../../dist/intake/http/server.js';
import { Batcher } from '../../dist/runtime/batcher.js';
import { TUNED } from '../work.js';
import { check } from './check.js';

/** Items that arrive during one statement share the next statement. The limits are those of the inbox's intake. */
export const inBatches = (sendMany) =>
  new Batcher({
    send: (items) => sendMany(items).then(() => items),
    blamesAnItem: () => false,
    maxInFlight: 2,
    overlapAtItemMs: 100,
    maxItems: 256,
    maxBytes: 2 ** 19,
  });

/** Stock Express with a job per request, or with BENCH_TUNED our tuned Express feeding the queue in batches. */
export function serve({ addOne, addMany }) {
  const batcher = inBatches(addMany);
  const app = express();
  app.post('/webhooks/:source', express.raw({ type: '*/*', limit: '32mb' }), async (request, response) => {
    const event = check(request.params.source, request.headers, request.body);
    if (!event) return response.sendStatus(401);
    await (TUNED ? batcher.add(event, request.body.length) : addOne(event));
    if (TUNED) send(response, { status: 200, body: '{"status":"accepted"}' });
    else response.json({ status: 'accepted' });
  });
  app.get('/readyz', (_request, response) => response.json({}));
  createServer(TUNED ? withPrototypesOf(app) : {}, app).listen(process.env.PORT, '127.0.0.1');
}
