import { defineHandler } from 'webhook-inbox';

export default defineHandler({
  // Subscribe to it in Talonic too: it is not among the defaults.
  on: 'talonic:run.completed',

  setup: ({ db }) =>
    db.query(
      'create table if not exists invoices (event_id text, row int, total numeric, primary key (event_id, row))',
    ),

  // These writes commit together with the job, or not at all. Throw, and the job is tried again.
  async handle(event, { db, log }) {
    const { records } = event.payload.data;
    for (const [row, { data }] of records.entries()) {
      await db.query(
        `insert into invoices values ($1, $2, $3)
         on conflict (event_id, row) do update set total = excluded.total`,
        [event.id, row, data.total_amount],
      );
    }
    log.info({ rows: records.length }, 'saved invoices');
  },
});
