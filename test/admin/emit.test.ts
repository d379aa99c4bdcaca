import { expect, test } from 'vitest';
import { recorder, startInbox } from '../support/inbox.js';
import { makeProject } from '../support/project.js';
import { call, TOKEN } from '../support/sender.js';

test('an event emitted through the API keeps its digits, is made once, and its conflict can be released', async () => {
  const handler = recorder('app:*');
  const inbox = await startInbox({ handlers: { handler } });
  const emit = async (body) =>
    (await call(`${inbox.adminUrl}/api/emit`, { method: 'POST', body, headers: { authorization: `Bearer ${TOKEN}` } }))
      .body;
  const paid = (id) => `{"type":"app:paid","key":"a","payload":{"id":${id}}}`;

  expect(await emit(paid('900000000000000001'))).toMatchObject({ status: 'accepted' });
  expect(await emit(paid('900000000000000001'))).toMatchObject({ status: 'duplicate' });
  const { heldId } = await emit(paid('2'));
  expect((await inbox.api(`/held/${heldId}/release`, {})).body.status).toBe('accepted');
  await inbox.settled();
  expect(handler.events.map(({ payload }) => payload.id)).toEqual(['900000000000000001', 2]);

  const mistakes = { '{': 'not UTF-8 JSON', '{"type":"app:paid","payload":1}': 'needs a key', '{"delay":1}': 'delay' };
  for (const [body, message] of Object.entries(mistakes))
    expect((await emit(body)).error).toMatchObject({ code: 'bad_request', message: expect.stringContaining(message) });
});

test('a timer that is set through the API keeps its digits, replaces the earlier one, and can be called off', async () => {
  const handler = recorder('app:*');
  const inbox = await startInbox({ handlers: { handler } });
  const timer = { type: 'app:chase', key: 7 };
  const later = { ...timer, payload: {}, delayMs: 3_600_000 };

  expect((await inbox.api('/schedule', later)).body).toMatchObject({ replaced: false });
  expect((await inbox.api('/unschedule', timer)).body).toEqual({ removed: true });
  expect((await inbox.api('/unschedule', timer)).body).toEqual({ removed: false });
  expect((await inbox.api('/schedule', { ...timer, payload: {} })).status).toBe(400);
  await inbox.api('/schedule', later);
  const body = '{"type":"app:chase","key":7,"at":"2020-01-01T00:00:00Z","payload":{"id":900000000000000001}}';
  const headers = { authorization: `Bearer ${TOKEN}` };
  expect((await call(`${inbox.adminUrl}/api/schedule`, { method: 'POST', body, headers })).body.replaced).toBe(true);

  await inbox.settled();
  expect(handler.events.map(({ payload }) => payload)).toEqual([{ id: '900000000000000001' }]);
});

test('events that are emitted through the API complete a join, and are found by their refs', async () => {
  const handler = recorder('app:loan.complete');
  const inbox = await startInbox({ handlers: { handler } });
  for (const part of ['fee', 'returns']) {
    const group = { kind: 'loan', id: 'L-1', part, of: ['returns', 'fee'] };
    await inbox.api('/emit', { type: 'app:came', key: part, payload: {}, group, refs: [`${part}.pdf`] });
  }

  await inbox.settled();
  expect(handler.events).toMatchObject([{ payload: { groupId: 'L-1' } }]);
  expect((await inbox.api.items('/find?text=fee.pdf'))[0].event).toMatchObject({ key: 'fee' });
});

test('a payload with more values than the heap can hold is refused, and the process lives on', {
  tags: 'slow',
}, async () => {
  const project = await makeProject({});
  const { adminUrl } = await project.serve({ NODE_OPTIONS: '--max-old-space-size=256' });
  const emit = (payload) =>
    call(`${adminUrl}/api/emit`, {
      method: 'POST',
      body: `{"type":"app:many","key":"k","payload":${payload}}`,
      headers: { authorization: `Bearer ${TOKEN}` },
    });

  expect(await emit(`[${'{},'.repeat(4_000_000)}{}]`)).toMatchObject({
    status: 413,
    body: { error: { message: expect.stringContaining('--max-old-space-size') } },
  });
  expect((await emit('[{}]')).body.status).toBe('accepted');
});
