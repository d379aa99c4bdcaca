import { test } from 'vitest';
import { gate, startInbox } from '../support/inbox.js';
import { connect, ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

/** Makes transactions that meet `when` stop at their commit, until the returned function is called. */
async function stallCommits(inbox, when) {
  const client = await connect(inbox.storage.databaseUrl);
  await client.query(`
    select pg_advisory_lock(1);
    create function stall() returns trigger language plpgsql as 'begin perform pg_advisory_xact_lock_shared(1); return null; end';
    create constraint trigger stall ${when.replace('for each', 'initially deferred for each')} execute function stall()`);
  return () => client.query('select pg_advisory_unlock(1)');
}

const untilBlocked = (inbox, sessions) => eventually(async () => (await inbox.waitingFor('advisory')) === sessions);

async function startWithRunningJob() {
  const { open, opened } = gate();
  const started = [];
  const handle = ({ dedupeKey }) => started.push(dedupeKey) && opened;
  const inbox = await startInbox({ handlers: { ordered: { on: '*', serialKey: () => 'one', handle } } });
  await inbox.send({ eventId: 'first' });
  await eventually(() => started.length === 1);
  return { inbox, started, finish: open };
}

test.runIf(ON_POSTGRES)(
  'a job that is queued behind a serial key while the job before it commits still runs',
  async () => {
    const { inbox, started, finish } = await startWithRunningJob();
    const goOn = await stallCommits(inbox, 'after delete on webhook_inbox.jobs for each row');
    finish();
    await untilBlocked(inbox, 1);
    await inbox.send({ eventId: 'second' });
    await untilBlocked(inbox, 2);
    await goOn();

    await eventually(() => started.length === 2, 10_000);
  },
);

test.runIf(ON_POSTGRES)(
  'a job that commits while another is being queued behind it still hands over its serial key',
  async () => {
    const { inbox, started, finish } = await startWithRunningJob();
    const goOn = await stallCommits(
      inbox,
      `after update on webhook_inbox.jobs for each row when (new.state = 'behind')`,
    );
    await inbox.send({ eventId: 'second' });
    await untilBlocked(inbox, 1);
    finish();
    await untilBlocked(inbox, 2);
    await goOn();

    await eventually(() => started.length === 2, 10_000);
  },
);
