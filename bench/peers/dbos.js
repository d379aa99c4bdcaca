// Only the work `flow`: one workflow for each delivery, with two steps.
import { DBOS } from '@dbos-inc/dbos-sdk';
import pg from 'pg';
import { CREATE_TABLE, INSERT, nextOf, WORK, work } from '../work.js';
import { serve } from './serve.js';

if (WORK !== 'flow') throw new Error('DBOS is a peer only for the measurement "flow".');

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
await pool.query(CREATE_TABLE);

// A data source's transaction would commit the row exactly once, and costs more round trips. A plain step can run
// twice, so the insert ignores a repeat.
async function save(payload) {
  const values = [payload.eventId, payload.status];
  await pool.query({ name: 'insert-one', text: `${INSERT} on conflict do nothing`, values });
  work('first', payload);
}

const flow = DBOS.registerWorkflow(
  async (payload) => {
    await DBOS.runStep(() => save(payload), { name: 'first' });
    await DBOS.runStep(async () => work('next', nextOf(payload)), { name: 'next' });
  },
  { name: 'flow' },
);

// Without a key for Conductor and without OTLP, DBOS connects only to its database.
DBOS.setConfig({
  name: 'bench',
  systemDatabaseUrl: process.env.DATABASE_URL,
  systemDatabasePoolSize: 20,
  enableOTLP: false,
  tracingEnabled: false,
  logLevel: 'error',
});
await DBOS.launch();

// The workflow's id dedupes, and the workflow is stored before `startWorkflow` resolves. A queue would only add writes.
serve({ addOne: ({ key, payload }) => DBOS.startWorkflow(flow, { workflowID: key })(payload) });
