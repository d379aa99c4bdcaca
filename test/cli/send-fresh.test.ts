import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { portal, talonic } from 'webhook-inbox';
import { freshBody } from '../../src/cli/client/fresh-body.js';
import { bodyOf } from '../../src/sources/compose.js';
import { interpreterFor } from '../../src/sources/interpret.js';
import { PRESETS } from '../../src/sources/presets/catalog.js';
import { startInbox } from '../support/inbox.js';
import { presets } from '../support/presets.js';
import { runCli } from '../support/project.js';
import { portalBody, SECRETS, talonicBody } from '../support/sender.js';
import { tempFolder } from '../support/storage.js';

const SOURCES = { ...presets, portal: portal(), talonic: talonic() };

function interpreterOf(type, headers = {}) {
  const [name, event] = type.split(':');
  const interpret = interpreterFor(name, SOURCES[name]);
  return (body) => interpret(body, { ...SOURCES[name].sampleHeaders?.(event, body), ...headers });
}

test.each([
  ...PRESETS.map(({ sampleType }) => sampleType),
  'slack:command',
  'slack:block_actions',
  'portal:extraction',
  'talonic:app.action.execute',
])('a body of %s gets a new dedupe key each time', (type) => {
  const [name, event] = type.split(':');
  const body = bodyOf(SOURCES[name], SOURCES[name].sample(event));
  const interpret = interpreterOf(type);
  const events = [body, freshBody(body, interpret).body, freshBody(body, interpret).body].map(interpret);

  expect(new Set(events.map(({ dedupeKey }) => dedupeKey)).size).toBe(3);
  expect(events.map((each) => each.type)).toEqual(Array(3).fill(events[0].type));
});

test.each([
  [
    'portal:',
    '\ufeff{ "_id": "e1", "n": 900000000000000001.10,\r\n"eventId": "e1", "status": "\\u00e4" }',
    ['eventId'],
  ],
  [
    'talonic:',
    talonicBody('extraction.complete', { document_id: 'd', extraction_id: 'e' }),
    ['delivery_id', 'extraction_id'],
  ],
  [
    'talonic:',
    talonicBody('run.completed', { records: [{ document_id: 'd', data: {} }], run_id: 'r' }),
    ['delivery_id', 'run_id'],
  ],
])('only the ids change that make a body a duplicate: %s %s', (type, text, fields) => {
  const withoutIds = (body) => String(body).replace(new RegExp(`("(?:${fields.join('|')})": ?)"[^"]*"`, 'g'), '$1');
  const fresh = freshBody(Buffer.from(text), interpreterOf(type));
  expect(fresh.fields).toEqual(fields);
  expect(withoutIds(fresh.body)).toBe(withoutIds(text));
});

test('a body that is invalid, or whose id is in a given header, is refused with the fix', () => {
  expect(() => freshBody(Buffer.from('{"_id":"a"}'), interpreterOf('portal:'))).toThrow(/leave out --fresh:\neventId/);
  const { name } = PRESETS.find((preset) => /standard/i.test(preset.name));
  const interpret = interpreterOf(`${name}:`, { 'webhook-id': 'fixed' });
  expect(() => freshBody(Buffer.from('{"type":"a","id":"b"}'), interpret)).toThrow('Change the id yourself');
});

test('send names the event, a duplicate and a conflict, and --fresh makes a new event', { tags: 'slow' }, async () => {
  const inbox = await startInbox();
  const run = (total) =>
    talonicBody('run.completed', { run_id: 'r', records: [{ data: { total } }] }, { delivery_id: 'd' });
  const cwd = tempFolder({ 'a.json': run(1), 'edited.json': run(2), 'bad.json': portalBody({ status: 1 }) });
  const send = async (...args) => (await runCli(['send', ...args, '--url', inbox.url], { cwd, env: SECRETS })).stdout;
  const newest = async (list) => (await inbox.api.items(list))[0].id;

  const first = await send('talonic', 'a.json');
  const id = await newest('/events');
  expect(first).toBe(`200 {"status":"accepted"}\nStored as event ${id}.\n`);
  expect(await send('talonic', 'a.json')).toContain(`duplicate of event ${id}`);
  expect(await send('talonic', 'edited.json')).toMatch(
    new RegExp(`Event ${id} .*held as a conflict.*--fresh.*show ${await newest('/held')}`, 's'),
  );
  expect(await send('portal', 'bad.json')).toContain(`Held as delivery ${await newest('/held')}.`);
  for (const _ of [1, 2]) expect(await send('talonic', 'a.json', '--fresh')).toContain('Stored as event');
  expect(await inbox.api.items('/events?source=talonic')).toHaveLength(3);
  expect(readFileSync(`${cwd}/a.json`, 'utf8')).toBe(run(1));
});

test("a sender's answer has no receipt", async () => {
  const inbox = await startInbox();
  expect((await inbox.send()).headers.has('webhook-inbox-receipt')).toBe(false);
});
