import { expect, test } from 'vitest';
import { recorder, startInbox } from '../support/inbox.js';
import { keysWritten, makeProject, writingHandler } from '../support/project.js';
import { ON_POSTGRES, tempFolder } from '../support/storage.js';
import { eventually } from '../support/wait.js';

test.runIf(ON_POSTGRES)(
  'in a rolling deploy, old replicas make jobs for a new handler and a new type, and leave them to the new one',
  async () => {
    const project = await makeProject({ 'handlers/write.ts': writingHandler({ options: `on: 'portal:extraction'` }) });
    const next = { HANDLERS_DIR: tempFolder({ 'write.ts': writingHandler(), 'added.ts': writingHandler() }) };
    const old = await project.serve();
    await (await project.serve(next)).kill('SIGTERM');
    await old.send({ eventId: 'old type' });
    await old.send({ eventId: 'new type', webhookType: 'new' });
    await eventually(async () => (await keysWritten(project)).length === 1);
    expect((await old.api('/status')).body.handlers).toMatchObject([
      { name: 'added', unserved: 2 },
      { name: 'write', unserved: 1 },
    ]);

    await project.serve(next);
    await eventually(async () => (await keysWritten(project)).length === 4);
    expect(await keysWritten(project)).toEqual(['new type', 'new type', 'old type', 'old type']);
  },
);

test.runIf(ON_POSTGRES)("an old worker that restarts does not undo a new receiver's subscription", async () => {
  const project = await makeProject({ 'handlers/write.ts': writingHandler({ options: `on: 'portal:extraction'` }) });
  const receiver = await project.serve({
    ROLE: 'receiver',
    HANDLERS_DIR: tempFolder({ 'write.ts': writingHandler() }),
  });
  await project.serve({ ROLE: 'worker' });
  await receiver.send({ webhookType: 'new' });

  expect(await receiver.api.items('/jobs')).toMatchObject([{ type: 'portal:new', state: 'pending' }]);
});

test.runIf(ON_POSTGRES)(
  "a receiver with older handler files does not take the place of a stopped worker's subscription",
  async () => {
    const worker = await startInbox({ handlers: { save: recorder('portal:*') } });
    await worker.stop();
    const receiver = await startInbox({
      storage: worker.storage,
      role: 'receiver',
      leaseSeconds: 1,
      handlers: { save: recorder('portal:extraction') },
    });
    const renewedUntil = async () =>
      (await receiver.sql('select max(kept_until) from webhook_inbox.subscriptions'))[0].max;
    const atStart = await renewedUntil();
    await eventually(async () => (await renewedUntil()) > atStart);
    await receiver.send({ webhookType: 'new' });

    expect(await receiver.api.items('/jobs')).toMatchObject([{ handler: 'save', type: 'portal:new' }]);
  },
);
