import { describe, expect, test } from 'vitest';
import { gate, recorder, startInbox } from '../support/inbox.js';
import { connect, ON_POSTGRES } from '../support/storage.js';
import { eventually, sleep } from '../support/wait.js';

/** Makes transactions that meet `when` stop at their commit, until the returned function is called. */
async function stallCommits(inbox, when) {
  const client = await connect(inbox.storage.databaseUrl);
  await client.query(`
    select pg_advisory_lock(1);
    create function stall() returns trigger language plpgsql as 'begin perform pg_advisory_xact_lock_shared(1); return null; end';
    create constraint trigger stall ${when.replace('for each', 'initially deferred for each')} execute function stall()`);
  return () => client.query('select pg_advisory_unlock(1)');
}

const waitingForLocks = async (inbox) =>
  (await inbox.sql(`select from pg_stat_activity where datname = current_database() and wait_event = 'advisory'`))
    .length;

describe.runIf(ON_POSTGRES)('races', () => {
  async function startWithRunningJob() {
    const { open, opened } = gate();
    const started = [];
    const handle = ({ dedupeKey }) => started.push(dedupeKey) && opened;
    const inbox = await startInbox({ handlers: { ordered: { on: '*', serialKey: () => 'one', handle } } });
    await inbox.send({ eventId: 'first' });
    await eventually(() => started.length === 1);
    return { inbox, started, finish: open };
  }

  test('a job that is queued behind a key while its holder is leaving still runs', async () => {
    const { inbox, started, finish } = await startWithRunningJob();
    const goOn = await stallCommits(inbox, 'after delete on webhook_inbox.jobs for each row');
    finish();
    await eventually(async () => (await waitingForLocks(inbox)) === 1);
    await inbox.send({ eventId: 'second' });
    await sleep(700);
    await goOn();

    await eventually(() => started.length === 2, 10_000);
  });

  test('a holder that leaves while a job is being queued behind it still hands over its key', async () => {
    const { inbox, started, finish } = await startWithRunningJob();
    const goOn = await stallCommits(
      inbox,
      `after update on webhook_inbox.jobs for each row when (new.state = 'behind')`,
    );
    await inbox.send({ eventId: 'second' });
    await eventually(async () => (await waitingForLocks(inbox)) === 1);
    finish();
    await sleep(700);
    await goOn();

    await eventually(() => started.length === 2, 10_000);
  });

  test("a receiver with older handler files does not take the place of a stopped worker's subscription", async () => {
    const worker = await startInbox({ handlers: { save: recorder('portal:*') } });
    await worker.stop();
    const receiver = await startInbox({
      storage: worker.storage,
      role: 'receiver',
      leaseSeconds: 1,
      handlers: { save: recorder('portal:extraction') },
    });
    await sleep(600);
    await receiver.send({ webhookType: 'new' });

    expect(await receiver.api.items('/jobs')).toMatchObject([{ handler: 'save', type: 'portal:new' }]);
  });
});
