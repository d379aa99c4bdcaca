import { expect, test } from 'vitest';
import { effectsOf, recorder, startInbox, withEffects, writeEffect } from '../support/inbox.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const writing = (on) => withEffects({ on, handle: ({ dedupeKey }, { db }) => writeEffect(db, dedupeKey) });

test.runIf(ON_POSTGRES)(
  'in a rolling deploy, old replicas make jobs for a new handler and a new type, and leave them to the new one',
  async () => {
    const old = await startInbox({ handlers: { write: writing('portal:extraction') } });
    const next = { storage: old.storage, handlers: { write: writing('*'), added: writing('*') } };
    await (await startInbox(next)).stop();
    await old.send({ eventId: 'old type' });
    await old.send({ eventId: 'new type', webhookType: 'new' });
    await eventually(async () => (await effectsOf(old)).length === 1);
    expect((await old.api('/status')).body.handlers).toMatchObject([
      { name: 'added', unserved: 2 },
      { name: 'write', unserved: 1 },
    ]);

    await (await startInbox(next)).settled();
    expect(await effectsOf(old)).toEqual(['new type', 'new type', 'old type', 'old type']);
  },
);

test.runIf(ON_POSTGRES)("an old worker that restarts does not undo a new receiver's subscription", async () => {
  const receiver = await startInbox({ role: 'receiver', handlers: { write: writing('*') } });
  await startInbox({ storage: receiver.storage, role: 'worker', handlers: { write: writing('portal:extraction') } });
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
