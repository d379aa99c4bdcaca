import { expect, test } from 'vitest';
import { gate, recorder, startInbox } from '../support/inbox.js';

const approve = {
  on: 'portal:*',
  handle({ payload }, { emit }) {
    if (payload.amount > 0) emit('app:approved', payload);
  },
};
const book = { on: 'app:approved', handle: ({ payload }, { emit }) => emit('app:payout', payload) };
const payer = () => recorder('app:payout', { replayable: false });
const guarded = { code: 'not_replayable', why: expect.stringMatching(/pay, which|pay again/) };

test('releasing a conflict needs force if its delivery has led to a payment, at any depth', async () => {
  const pay = payer();
  const inbox = await startInbox({ handlers: { approve, book, pay } });
  const release = async (amount, force = false) => {
    await inbox.send({ eventId: 'same', amount });
    const [{ id }] = await inbox.api.items('/held');
    const { body } = await inbox.api('/release', { id, force });
    await inbox.settled();
    return body;
  };
  await inbox.send({ eventId: 'same', amount: 0 });
  await inbox.settled();

  expect(await release(1)).toMatchObject({ count: 1 });
  expect(await release(2)).toMatchObject({ count: 0, left: [guarded] });
  expect(await release(3, true)).toMatchObject({ count: 1 });
  expect(pay.events.map(({ payload }) => payload.amount)).toEqual([1, 3]);
});

test('releasing a conflict needs force while the original can still lead to a payment', async () => {
  const inbox = await startInbox({ handlers: { approve, book, pay: payer() } });
  await inbox.api('/handlers/approve/pause', {});
  for (const amount of [1, 2]) await inbox.send({ eventId: 'same', amount });

  expect((await inbox.api('/release', {})).body).toMatchObject({ count: 0, left: [guarded] });
  await inbox.api('/cancel', {});
  expect((await inbox.api('/release', {})).body).toMatchObject({ count: 0, left: [guarded] });
});

test('after a rename, a replay of missed events leaves those that have led to a payment', async () => {
  const pay = payer();
  const before = await startInbox({ handlers: { approve, book, pay } });
  for (const amount of [5, 0]) await before.send({ amount });
  await before.settled();
  await before.stop();
  const inbox = await startInbox({ storage: before.storage, handlers: { renamed: approve, book, pay } });
  const request = { state: 'missed', handler: 'renamed' };

  for (const dryRun of [true, false])
    expect((await inbox.api('/replay', { ...request, dryRun })).body).toMatchObject({ count: 1, left: [guarded] });
  expect(pay.events).toHaveLength(1);
  expect((await inbox.api('/replay', { ...request, force: true })).body).toMatchObject({ count: 1, left: [] });
});

test('a job that was cancelled during its call shows that attempt, and its replay warns or needs force', async () => {
  const finish = gate();
  const started = { pay: gate(), mail: gate() };
  const waiting = (name) => ({
    on: '*',
    handle() {
      started[name].open();
      return finish.opened;
    },
  });
  const inbox = await startInbox({
    handlers: { pay: { ...waiting('pay'), replayable: false }, mail: waiting('mail') },
  });
  await inbox.send();
  await Promise.all([started.pay.opened, started.mail.opened]);
  await inbox.api('/cancel', {});
  finish.open();
  const [{ id }] = await inbox.api.items('/events');
  const replay = async (request) => (await inbox.api('/replay', { state: 'cancelled', ...request })).body;

  expect((await inbox.api(`/events/${id}`)).body.attempts).toMatchObject(
    Array(2).fill({ attempt: 1, outcome: 'cancelled' }),
  );
  for (const dryRun of [true, false])
    expect(await replay({ dryRun })).toMatchObject({ count: 1, interrupted: 1, left: [guarded] });
  expect(await replay({ force: true })).toMatchObject({ count: 1, interrupted: 1, left: [] });
});

test('a missed replay of an original and of its released conflict pays once', async () => {
  const before = await startInbox({ handlers: { save: recorder('portal:*') } });
  for (const amount of [1, 2]) await before.send({ eventId: 'same', amount });
  await before.api('/release', {});
  await before.stop();
  const pay = payer();
  const inbox = await startInbox({
    storage: before.storage,
    handlers: { save: recorder('portal:*'), approve, book, pay },
  });
  await inbox.settled();

  expect((await inbox.api('/replay', { state: 'missed', handler: 'approve' })).body).toMatchObject({
    count: 1,
    left: [guarded],
  });
  await inbox.settled();
  expect(pay.events).toHaveLength(1);
});

test('a done replay needs force for an original whose released conflict has paid, and not for other events', async () => {
  let isFixed = false;
  const pay = payer();
  const buggy = { ...approve, handle: (event, context) => isFixed && approve.handle(event, context) };
  const inbox = await startInbox({ handlers: { approve: buggy, book, pay } });
  for (const amount of [1, 2]) await inbox.send({ eventId: 'same', amount });
  await inbox.send({ amount: 3 });
  await inbox.settled();
  isFixed = true;
  await inbox.api('/release', {});
  await inbox.settled();

  await inbox.api('/replay', { state: 'done', handler: 'approve' });
  await inbox.settled();
  expect(pay.events.map(({ payload }) => payload.amount)).toEqual([2, 3]);
});
