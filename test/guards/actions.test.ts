// Promises 5, 6 and 7: an action checks again, under its lock, what its plan found.
import { describe, expect, test } from 'vitest';
import { replayEnded } from '../../src/store/jobs/replay.ts';
import { allSteps } from '../admin/seed.js';
import { gate, recorder, startInbox } from '../support/inbox.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { race } from './race.js';

describe.runIf(ON_POSTGRES)('of two operators on two replicas', () => {
  async function startWithDoneJob() {
    const one = await startInbox({ handlers: { save: recorder() } });
    const other = await startInbox({ storage: one.storage });
    await one.send();
    const [{ eventId: id }] = await one.settled();
    await one.api('/handlers/save/pause', {});
    return {
      storage: one.storage,
      erase: () => allSteps(one, '/erase', { id }),
      replay: () => other.api('/replay', { state: 'done', handler: 'save' }),
      readEvent: async () => (await one.api(`/events/${id}`)).body,
    };
  }

  test('the one who replays makes no job for a body that the other is erasing', async () => {
    const { storage, erase, replay, readEvent } = await startWithDoneJob();
    await race(storage, { change: 'update on webhook_inbox.events', first: erase, second: replay });

    expect(await readEvent()).toMatchObject({ erasedBy: 'operator', jobs: [{ state: 'done' }] });
  });

  test('the one who erases without force ends no job that the other is replaying', async () => {
    const { storage, erase, replay, readEvent } = await startWithDoneJob();
    await race(storage, { change: 'insert on webhook_inbox.jobs', first: replay, second: erase });

    expect(await readEvent()).toMatchObject({ erasedBy: null, jobs: [{ state: 'pending' }] });
  });
});

// The API refuses these requests before it gets this far. But a replica that starts after that check can make the
// handler not replayable, so the statement has checks of its own.
describe('the statement that replays a job leaves', () => {
  async function replayOnlyJob(inbox) {
    const [{ eventId: id, handler }] = await inbox.api.items('/jobs');
    return replayEnded({ query: async (text, values) => ({ rows: await inbox.sql(text, values) }) }, [{ id, handler }]);
  }

  test('a running or done job of a handler that is not replayable', async () => {
    const { open, opened } = gate();
    const inbox = await startInbox({ handlers: { pay: { on: '*', replayable: false, handle: () => opened } } });
    await inbox.send();
    await eventually(async () => (await inbox.api.items('/jobs?state=running')).length === 1);
    const running = await replayOnlyJob(inbox);
    open();
    await inbox.settled();

    expect({ running, done: await replayOnlyJob(inbox) }).toEqual({ running: [], done: [] });
  });

  test('a job whose event has no body', async () => {
    const inbox = await startInbox({ handlers: { save: recorder() } });
    await inbox.send();
    const [{ eventId: id }] = await inbox.settled();
    await inbox.api('/erase', { id });

    expect(await replayOnlyJob(inbox)).toEqual([]);
  });
});
