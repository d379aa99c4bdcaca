import { defineHandler, PermanentError } from 'webhook-inbox';

// A sample. It has a table of its own, so it cannot write into a table of your app.
export default defineHandler({
  // Select this event in your Talonic webhook configuration too. Talonic does not send it by default.
  on: 'talonic:run.completed',

  // Runs at each start. It does not change a table that exists, so add later columns with `alter table`.
  setup: ({ db }) =>
    db.query(`create table if not exists sample_invoices (
      event_id text, row_index int, total numeric, primary key (event_id, row_index))`),

  // These writes commit together with the job, or not at all. If the handler throws, the job is tried again.
  async handle(event, { db, log }) {
    const { records } = event.payload.data;
    for (const [rowIndex, { data }] of records.entries()) {
      // The fields of `data` are those of your own Talonic schema. A value that waits for review is null.
      if (data.total_amount === undefined) throw new PermanentError(`Row ${rowIndex} has no field total_amount.`);
      // With `on conflict`, a replay updates the row and does not add a second one.
      await db.query(
        `insert into sample_invoices (event_id, row_index, total) values ($1, $2, $3)
         on conflict (event_id, row_index) do update set total = excluded.total`,
        [event.id, rowIndex, data.total_amount],
      );
    }
    log.info({ rows: records.length }, 'saved invoices');
  },
});
