import { expect, test } from 'vitest';
import { seedEvents } from '../admin/seed.js';
import { recorder, startInbox, throwing } from '../support/inbox.js';
import { runCli } from '../support/project.js';
import { SECRETS } from '../support/sender.js';
import { tempFolder } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const SLOW = { tags: 'slow' };

async function operate(handlers) {
  const inbox = await startInbox({ handlers });
  const cwd = tempFolder();
  const cli = (line) => runCli([...line.split(' '), '--yes'], { cwd, env: { ...SECRETS, ADMIN_URL: inbox.adminUrl } });
  /** Runs the last command that a failed command suggested. */
  const follow = ({ stderr }) => cli(/webhook-inbox (.*)\n$/.exec(stderr)[1]);
  return { inbox, cli, follow };
}

test('replay of a job that waits for a retry says when that is, and gives a command that works', SLOW, async () => {
  const { inbox, cli, follow } = await operate({ save: throwing(new Error('no'), { retryDelayMs: () => 2_400_000 }) });
  await inbox.send();
  const { eventId } = await eventually(async () => (await inbox.api.items('/jobs')).find(({ error }) => error));

  const refusal = await cli(`replay ${eventId}`);
  expect(refusal).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(
      `The job of save is pending. Its next attempt is in 40 min.\nTo run it now: webhook-inbox retry ${eventId}\n`,
    ),
  });
  expect(await follow(refusal)).toMatchObject({ code: 0 });
  await eventually(async () => (await inbox.api.items('/jobs'))[0].attempts === 2);
});

test.each(['done', 'missed'])("an event's only %s job is replayed without its handler's name", SLOW, async (state) => {
  const save = recorder();
  const { inbox, cli, follow } = await operate({ save, other: recorder('talonic:*') });
  await (state === 'done' ? inbox.send() : seedEvents(inbox, 1));
  await inbox.settled();
  const [{ id }] = await inbox.api.items('/events');
  const before = save.events.length;

  const refusal = await cli(`replay ${id}`);
  expect(refusal.stderr).toMatch(
    new RegExp(`The job of save is ${state}.*webhook-inbox replay ${id} --state ${state}\n$`, 's'),
  );
  expect(await follow(refusal)).toMatchObject({ code: 0 });
  await eventually(() => save.events.length === before + 1);
  expect(await inbox.api.items('/audit?handler=save')).toHaveLength(1);
});

test('among several done jobs the user chooses, and a job that is not replayable gets no command', SLOW, async () => {
  const [pay, save] = [recorder('*', { replayable: false }), recorder()];
  const { inbox, cli, follow } = await operate({ pay, save });
  await inbox.send();
  const [{ eventId }] = await inbox.settled();

  const refusal = await cli(`replay ${eventId} --state done`);
  expect(refusal).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('The job of pay is done. It never runs again'),
  });
  expect(await follow(refusal)).toMatchObject({ code: 0 });
  await inbox.settled();
  expect({ pay: pay.events.length, save: save.events.length }).toEqual({ pay: 1, save: 2 });
});
