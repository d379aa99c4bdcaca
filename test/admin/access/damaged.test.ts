import { expect, test } from 'vitest';
import { newKey } from '../../encryption/scene.js';
import { runCli } from '../../support/project.js';
import { tempFolder } from '../../support/storage.js';
import { PLANTED, startPlanted, TOKENS } from './planted.js';

const SLOW = { tags: 'slow' };
const faultOf = (id) => `The body of ${id} cannot be decrypted, because its ciphertext is damaged.`;

async function startDamaged(table, name) {
  const inbox = await startPlanted({ encryptionKey: newKey() });
  const flip = `update webhook_inbox.${table} set body = set_bit(body, 200, 1 - get_bit(body, 200)) where id = $1`;
  await inbox.sql(flip, [inbox.ids[name]]);
  return inbox;
}

test('an event whose body is damaged still shows its attempts, and can be erased from its page', SLOW, async () => {
  const inbox = await startDamaged('events', 'event');
  const { event } = inbox.ids;
  const page = await (await inbox.as('operator')).request(`/events/${event}`);
  expect(page.status).toBe(200);
  for (const text of [faultOf(event), PLANTED.message, 'action="/actions/erase"']) expect(page.text).toContain(text);

  const env = { ADMIN_URL: inbox.adminUrl, ADMIN_TOKEN: TOKENS.reader };
  const show = (...options) => runCli(['show', event, ...options], { cwd: tempFolder(), env });
  const stderr = expect.stringContaining(faultOf(event));
  expect(await show()).toMatchObject({ code: 1, stdout: expect.stringContaining(PLANTED.message), stderr });
  // In JSON, a body of null would say that the event was erased.
  expect(await show('--json')).toMatchObject({ code: 1, stdout: '', stderr });
});

test("a conflict's page shows the held copy when the original's body is damaged", SLOW, async () => {
  const inbox = await startDamaged('events', 'event');
  const { event, conflict } = inbox.ids;
  const page = await (await inbox.as('reader')).request(`/held/${conflict}`);
  expect(page.status).toBe(200);
  for (const text of [faultOf(event), PLANTED.copy]) expect(page.text).toContain(text);
  expect(page.text).not.toContain('no longer stored');
});

test(
  'an invalid delivery whose body is damaged still has its page, with the issues of its last check',
  SLOW,
  async () => {
    const inbox = await startDamaged('held', 'invalid');
    const { invalid } = inbox.ids;
    expect((await (await inbox.as('viewer')).request(`/held/${invalid}`)).status).toBe(200);
    const page = await (await inbox.as('operator')).request(`/held/${invalid}`);
    for (const text of [faultOf(invalid), PLANTED.issueMessage, 'action="/actions/erase"'])
      expect(page.text).toContain(text);
  },
);
