import { multistream, pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { fromStored } from '../../src/store/db/text.ts';
import { createTestInbox } from '../../src/testing/index.ts';
import { startInbox } from '../support/inbox.js';

const READ = 'select log from webhook_inbox.attempts order by position';
const linesOf = ({ log }) => fromStored(log).trimEnd().split('\n');
const failingAfter = (write, options) => ({
  on: '*',
  maxAttempts: 1,
  handle(_event, context) {
    write(context);
    throw new Error('no');
  },
  ...options,
});

test("a failed attempt's log is stored, a successful attempt's is not, and an erasure removes it", async () => {
  const handle = (_event, { log, attempt }) => {
    log.child({ step: 'read' }).info({ ssn: 'a\0b' }, `try ${attempt}`);
    if (attempt === 1) throw new Error('no');
  };
  const inbox = await startInbox({ handlers: { h: { on: '*', retryDelayMs: () => 0, handle } } });
  await inbox.send();
  const [{ eventId }] = await inbox.settled();

  const stored = (await inbox.sql(READ)).flatMap(linesOf).map((line) => JSON.parse(line));
  expect(stored).toMatchObject([{ msg: 'try 1', step: 'read', ssn: 'a\0b' }]);
  expect(inbox.logs.filter(({ step }) => step).map(({ msg }) => msg)).toEqual(['try 1', 'try 2']);
  await inbox.api('/erase', { id: eventId });
  expect(await inbox.sql(READ)).toEqual([{ log: null }]);
});

test('a long log keeps its last lines, and a long line keeps its start', async () => {
  const many = failingAfter(({ log }) => {
    for (let n = 1; n <= 2_000; n++) log.info(`line ${n}`);
  });
  const long = failingAfter(({ log }) => log.info(`start ${'x'.repeat(100_000)}`));
  const inbox = await startInbox({ handlers: { many, long } });
  await inbox.send();
  await inbox.settled();

  const [ofLong, ofMany] = (await inbox.sql('select log from webhook_inbox.attempts order by handler')).map(linesOf);
  expect(ofLong).toEqual([expect.stringMatching(/"start x{15000,16000}…$/)]);
  expect(ofMany.map((line) => JSON.parse(line).msg).at(-1)).toBe('line 2000');
  expect(ofMany.join('\n').length).toBeGreaterThan(15_000);
  expect(ofMany.join('\n').length).toBeLessThan(16_000);
});

test("the app's own logger keeps its redaction and its streams", { tags: 'slow' }, async () => {
  const warnings = [];
  const streams = multistream([{ level: 'warn', stream: { write: (line) => warnings.push(JSON.parse(line).msg) } }]);
  const h = failingAfter(({ log }) => {
    log.info({ password: 'hunter2' }, 'signing in');
    log.warn('slow');
  });
  const log = pino({ redact: ['password'] }, streams);
  const inbox = await createTestInbox({ handlers: { h }, log, databaseUrl: process.env.TEST_DATABASE_URL });
  onTestFinished(inbox.stop);
  await inbox.deliver('portal:extraction');
  await inbox.drain();

  const stored = (await inbox.db.query(READ)).rows.flatMap(linesOf).map((line) => JSON.parse(line));
  expect(stored).toMatchObject([{ password: '[Redacted]' }, { msg: 'slow' }]);
  expect(warnings).toEqual(['slow', 'job died']);
});
