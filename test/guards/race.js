import { connect } from '../support/storage.js';
import { eventually } from '../support/wait.js';

/**
 * Runs `second` while the transaction of `first` is about to commit, and resolves to the results of both.
 * That transaction is the one that makes `change`, such as `delete on webhook_inbox.jobs`, with `condition` true.
 * It commits once `second` waits for a lock, or has got through without one.
 */
export async function race({ databaseUrl }, { change, condition = 'true', first, second }) {
  const client = await connect(databaseUrl);
  const countWaiting = async () =>
    (await client.query(`select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`))
      .rowCount;
  await client.query(`
    create function pause_commit() returns trigger language plpgsql as $$
      begin perform pg_advisory_xact_lock_shared(42); return null; end $$;
    create constraint trigger pause_commit after ${change} initially deferred
      for each row when (${condition}) execute function pause_commit();
    select pg_advisory_lock(42)`);

  const results = [first()];
  await eventually(async () => (await countWaiting()) === 1);
  let gotThrough = false;
  results.push(
    second(client).finally(() => {
      gotThrough = true;
    }),
  );
  await eventually(async () => gotThrough || (await countWaiting()) === 2);
  await client.query('select pg_advisory_unlock(42)');
  return Promise.all(results);
}
