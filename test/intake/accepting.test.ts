import fc from 'fast-check';
import { expect, test } from 'vitest';
import { recorder, startInbox } from '../support/inbox.js';
import { portalBody } from '../support/sender.js';

test('a signed delivery reaches a handler as an event, and is logged without its payload', async () => {
  const handler = recorder();
  const inbox = await startInbox({ handlers: { handler } });
  const body = portalBody({ eventId: 'one', taxId: 'private-123' });

  expect(await inbox.post('portal', body)).toMatchObject({ status: 200, body: { status: 'accepted' } });

  await inbox.settled();
  const [event] = handler.events;
  expect(handler.events).toEqual([
    {
      id: expect.any(String),
      type: 'portal:extraction',
      source: 'portal',
      dedupeKey: 'one',
      receivedAt: expect.any(Date),
      payload: JSON.parse(body),
      rawBody: Buffer.from(body),
      headers: {},
      query: {},
    },
  ]);
  expect(Math.abs(Date.now() - event.receivedAt)).toBeLessThan(30_000);
  expect(inbox.logs).toContainEqual(
    expect.objectContaining({ source: 'portal', type: event.type, eventId: event.id, outcome: 'accepted' }),
  );
  expect(JSON.stringify(inbox.logs)).not.toMatch(/private-123|whk_/);
});

test('awkward keys, types and spellings arrive exactly, whether or not the job is read back from the database', async () => {
  const [direct, readBack] = [recorder(), recorder('*', { serialKey: (event) => event.dedupeKey })];
  const inbox = await startInbox({ handlers: { direct, readBack } });
  const longKey = Array.from({ length: 1024 }, (_, n) => String.fromCodePoint(0x20000 + n * 7)).join('');
  const keys = [
    'a',
    'a\0',
    'a\\u0000',
    'a\ud800',
    'a\ud801',
    'a\ufffd',
    'A',
    'a ',
    "'; drop table x; --",
    'é',
    'e\u0301',
    longKey,
  ];
  const bodies = [
    ...keys.map((eventId) => portalBody({ eventId })),
    portalBody({ webhookType: 'new\0\udc00"\\type' }),
    `\ufeff${portalBody()}`,
    '{ "eventId":"spaced",\r\n\t"_id":"x\\/y", "status":"s", "n":12345678901234567890.10, "9":0, "1":0 }\n',
  ];
  for (const body of bodies) expect((await inbox.post('portal', body)).body.status).toBe('accepted');

  await inbox.settled();
  for (const { events } of [direct, readBack]) {
    expect(events.map(({ rawBody }) => rawBody.toString()).sort()).toEqual(bodies.toSorted());
    expect(events.filter(({ dedupeKey, payload }) => dedupeKey !== payload.eventId)).toEqual([]);
    expect(events.map(({ type }) => type)).toContain('portal:new\0\udc00"\\type');
  }
});

test('for any payloads and any mix of repeats, each key reaches each handler once with the bytes that were sent', {
  tags: 'slow',
}, async () => {
  const handlers = { one: recorder(), other: recorder('portal:*', { concurrency: 1 }) };
  const inbox = await startInbox({ handlers });
  const delivery = fc.record({
    key: fc.string({ unit: 'binary', maxLength: 3 }),
    metadata: fc.jsonValue({ stringUnit: 'binary' }),
    copies: fc.integer({ min: 1, max: 4 }),
  });
  let run = 0;

  const property = fc.asyncProperty(fc.array(delivery, { maxLength: 12 }), async (deliveries) => {
    run++;
    const bodies = deliveries.flatMap(({ key, metadata, copies }) =>
      Array(copies).fill(portalBody({ eventId: `${run}/${key}`, metadata })),
    );
    const answers = await Promise.all(bodies.map((body) => inbox.post('portal', body)));
    const accepted = bodies.filter((_, index) => answers[index].body.status === 'accepted');
    await inbox.settled();

    expect(answers.filter(({ status }) => status !== 200)).toEqual([]);
    expect(accepted).toHaveLength(new Set(deliveries.map(({ key }) => key)).size);
    for (const { events } of Object.values(handlers)) {
      expect(
        events
          .splice(0)
          .map(({ rawBody }) => rawBody.toString())
          .sort(),
      ).toEqual(accepted.toSorted());
    }
  });
  await fc.assert(property, { seed: 20270103, numRuns: 30 });
});

test('one row that the database refuses does not fail the deliveries committed with it', async () => {
  const inbox = await startInbox();
  await inbox.sql(`alter table webhook_inbox.events add check (dedupe_key <> 'key-7')`);

  const answers = await Promise.all(Array.from({ length: 40 }, (_, n) => inbox.send({ eventId: `key-${n}` })));

  expect(answers.map(({ status }) => status)).toEqual(answers.map((_, n) => (n === 7 ? 503 : 200)));
  expect(answers[7].headers.get('retry-after')).toBe('5');
});
