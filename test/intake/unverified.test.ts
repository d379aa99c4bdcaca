import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { defineSource, hexSignature } from 'webhook-inbox';
import * as z from 'zod';
import { recorder, startInbox } from '../support/inbox.js';
import { keysWritten, makeProject, writingHandler } from '../support/project.js';
import { KEYS, portalBody, sign } from '../support/sender.js';
import { connect, ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { forge, stored, storedCount, untilStored } from './unverified-rows.js';

const WRONG = { portal: 'whk_wrong' };

test('documents sent under a wrong key, among forgeries, are each handled once and in order when the key is fixed', async () => {
  const alerts = recorder('inbox:source.rejecting');
  const wrong = await startInbox({ keys: WRONG, handlers: { alerts } });
  const documents = Array.from({ length: 202 }, (_, n) => portalBody({ eventId: `document-${n}` }));
  for (const body of [...documents, ...documents.slice(0, 20), 'signed, but not JSON']) {
    const answers = await Promise.all([wrong.post('portal', body), forge(wrong)]);
    expect(answers.map(({ status }) => status)).toEqual([401, 401]);
  }
  await forge(wrong, documents[7]);
  await wrong.post('portal', portalBody(), {});
  await untilStored(wrong, 203 + 224);

  await eventually(() => alerts.events.length === 1);
  const { unverified, firstExpiresAt } = alerts.events[0].payload;
  expect(unverified).toBeGreaterThanOrEqual(3);
  expect(Math.round((Date.parse(firstExpiresAt) - Date.now()) / 86_400_000)).toBe(7);
  expect([await wrong.api.items('/events?source=portal'), await wrong.api.items('/held')]).toEqual([[], []]);
  expect(JSON.stringify([wrong.logs, await wrong.api('/status')])).not.toMatch(/forged|document-/);
  await wrong.stop();

  const handler = recorder('portal:*');
  const fixed = await startInbox({ storage: wrong.storage, handlers: { handler } });
  await untilStored(fixed, 224);
  expect((await fixed.post('portal', documents[0])).body.status).toBe('duplicate');
  await fixed.settled();
  const inOrder = handler.events.toSorted((a, b) => a.id.localeCompare(b.id));
  expect(inOrder.map(({ rawBody }) => rawBody.toString())).toEqual(documents);
  expect(await fixed.api.items('/held')).toMatchObject([{ reason: 'invalid' }]);
});

describe.runIf(ON_POSTGRES)('unverified deliveries', () => {
  test('are removed after they came in, even if their row was locked then', async () => {
    const wrong = await startInbox({ keys: WRONG });
    await wrong.send();
    await untilStored(wrong, 1);
    const locker = await connect(wrong.storage.databaseUrl);
    await locker.query('begin; update webhook_inbox.unverified set request = request');

    const fixed = await startInbox({ storage: wrong.storage });
    await eventually(() => wrong.waitingFor('transactionid'));
    await locker.query('commit');
    await untilStored(fixed, 0);
    expect(await fixed.api.items('/events?source=portal')).toHaveLength(1);
  });

  test('come in while a replica with the wrong key, or none, still takes them', async () => {
    const handler = recorder('portal:*');
    const wrong = await startInbox({ keys: WRONG });
    const { storage } = wrong;
    const keyless = await startInbox({ storage, keys: { talonic: KEYS.talonic } });
    expect((await keyless.send({ eventId: 'early' })).status).toBe(404);
    const [fixed] = await Promise.all([1, 2].map(() => startInbox({ storage, handlers: { handler } })));
    await eventually(() => handler.events.length === 1);

    const keys = Array.from({ length: 600 }, (_, n) => `key-${n}`);
    for (let n = 0; n < keys.length; n += 50)
      await Promise.all(keys.slice(n, n + 50).map((eventId) => wrong.send({ eventId })));
    await eventually(() => handler.events.length >= 601, 50_000);
    await untilStored(fixed, 0);
    await fixed.settled();
    expect(handler.events.map(({ dedupeKey }) => dedupeKey).sort()).toEqual(['early', ...keys].sort());
  });

  test('are each handled once, though the process is killed between storing their events and removing them', {
    tags: 'slow',
  }, async () => {
    const project = await makeProject({ 'handlers/write.ts': writingHandler() });
    const wrong = await project.serve({ WEBHOOK_PRIVATE_KEY: WRONG.portal });
    for (const eventId of ['a', 'b']) await wrong.send({ eventId });
    await wrong.kill('SIGTERM');
    await project.sql(
      `create function refuse() returns trigger language plpgsql as $$ begin raise 'not now'; end $$;
       create trigger refuse before delete on webhook_inbox.unverified execute function refuse()`,
    );
    const first = await project.serve();
    await eventually(async () => (await first.api.items('/jobs?state=done')).length === 2);
    await first.kill('SIGKILL');
    await project.sql('drop function refuse cascade');
    expect(await storedCount(project)).toBe(2);

    const second = await project.serve();
    await untilStored(project, 0);
    expect(await second.api.items('/jobs')).toHaveLength(2);
    expect(await keysWritten(project)).toEqual(['a', 'b']);
  });

  test('keep only the headers that their source lists, and a signed time is judged as of arrival', async () => {
    const timed = defineSource({
      secretEnv: 'TIMED_SECRET',
      signature: {
        toleranceMs: 30_000,
        read: (headers) => ({
          ...hexSignature('x-signature').read(headers),
          prefix: headers['x-time'],
          signedAt: Number(headers['x-time']),
        }),
      },
      headers: ['x-id'],
      envelope: z.looseObject({}),
      events: {},
      typeOf: () => 'ping',
      dedupeKey: (_payload, { headers }) => headers['x-id'],
    });
    const wrong = await startInbox({ sources: { timed }, keys: { timed: 'wrong' } });
    const post = (id, time) =>
      wrong.post('timed', '{}', { 'x-id': id, 'x-time': time, 'x-signature': sign(`${time}{}`), cookie: 'private' });
    await Promise.all([post('a', Date.now()), post('b', Date.now()), post('stale', Date.now() - 60_000)]);
    await untilStored(wrong, 2);
    expect(JSON.stringify(await stored(wrong))).not.toContain('private');
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 3_600_000, shouldAdvanceTime: true });
    onTestFinished(() => vi.useRealTimers());

    const handler = recorder();
    await startInbox({
      storage: wrong.storage,
      sources: { timed },
      keys: { timed: KEYS.portal },
      handlers: { handler },
    });
    await eventually(() => handler.events.length === 2);
    expect(handler.events.map(({ dedupeKey }) => dedupeKey).sort()).toEqual(['a', 'b']);
  });
});
