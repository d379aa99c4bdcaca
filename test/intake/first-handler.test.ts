import { describe, expect, test } from 'vitest';
import { recorder, startInbox } from '../support/inbox.js';
import { makeProject } from '../support/project.js';
import { call } from '../support/sender.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { storedCount, untilStored } from './unverified-rows.js';

const REFUSED = { status: 503, body: { error: { code: 'no_handlers_yet' } } };

describe.runIf(ON_POSTGRES)('a receiver, before any process has registered a handler,', () => {
  test('answers 503 and is not ready, and from then on needs no running worker', async () => {
    const receiver = await startInbox({ role: 'receiver' });
    expect(await receiver.send({ eventId: 'a' })).toMatchObject(REFUSED);
    expect(await call(`${receiver.url}/readyz`)).toMatchObject(REFUSED);
    expect(await receiver.api.items('/events')).toEqual([]);
    expect(receiver.logs).toContainEqual(expect.objectContaining({ cause: expect.stringContaining('Start a worker') }));

    await (await startInbox({ storage: receiver.storage, role: 'worker', handlers: { pay: recorder() } })).stop();

    expect(await receiver.send({ eventId: 'a' })).toMatchObject({ status: 200, body: { status: 'accepted' } });
    expect(await receiver.api.items('/jobs')).toMatchObject([{ handler: 'pay', state: 'pending' }]);
    await eventually(async () => (await call(`${receiver.url}/readyz`)).status === 200);
  });

  test('lets no unverified delivery in, so the first handler gets it', async () => {
    const wrong = await startInbox({ role: 'receiver', keys: { portal: 'whk_wrong' } });
    const { storage } = wrong;
    expect((await wrong.send({ eventId: 'early' })).status).toBe(401);
    await untilStored(wrong, 1);

    // A process checks its sources as it starts, and stopping waits for that check to end.
    await (await startInbox({ storage, role: 'receiver' })).stop();
    expect(await storedCount(wrong)).toBe(1);

    const pay = recorder('portal:*');
    await startInbox({ storage, role: 'worker', handlers: { pay } });
    await eventually(() => pay.events.length === 1);
  });

  test('is reported by doctor, from its folder and from outside', { tags: 'slow' }, async () => {
    const project = await makeProject({}, { ROLE: 'receiver' });
    const { url } = await project.serve();
    const reported = { code: 1, stdout: expect.stringMatching(/problem .*answers 503.*Start a worker/s) };

    expect(await Promise.all([project.run(['doctor']), project.run(['doctor', '--url', url])])).toMatchObject([
      reported,
      reported,
    ]);
  });
});

test('a receiver that has the handlers takes deliveries at once', async () => {
  const receiver = await startInbox({ role: 'receiver', handlers: { pay: recorder() } });
  expect((await receiver.send()).status).toBe(200);
});
