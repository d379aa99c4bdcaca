import { expect, test } from 'vitest';
import { startErp } from '../admin/seed.js';
import { recorder } from '../support/inbox.js';
import { runCli } from '../support/project.js';
import { TOKEN } from '../support/sender.js';
import { tempFolder } from '../support/storage.js';

function cliFor({ adminUrl }) {
  const options = { cwd: tempFolder(), env: { ADMIN_URL: adminUrl, ADMIN_TOKEN: TOKEN } };
  return async (line, input) => {
    const { stdout, stderr } = await runCli(line.split(' '), { ...options, input });
    return stdout + stderr;
  };
}

test('export counts, erase takes only held deliveries, and both say when the text has other spellings', async () => {
  const inbox = await startErp(['total']);
  await inbox.send({ id: 'held', customer: 'Müller' });
  await inbox.send({ id: 'valid', customer: 'Müller', total: 1 });
  await inbox.send({ id: 'other', customer: 'MULLER', total: 1 });
  const cli = cliFor(inbox);

  expect(await cli('export --containing Müller --dry-run')).toMatch(/export 2 events.*1 held delivery.*1 match with/s);
  expect(JSON.parse(await cli('erase --containing Müller --dry-run --json'))).toMatchObject({ otherSpellings: 1 });
  expect(await cli('erase --containing Müller --held --yes')).toContain('Erased 1 stored body');
  expect(await inbox.api.items('/held')).toEqual([]);
});

test('a release that can only mark a conflict says so before it asks, and then marks it', async () => {
  const required = ['total'];
  const inbox = await startErp(required);
  await inbox.send({ id: 'same' });
  await inbox.send({ id: 'same', total: 1 });
  required.pop();

  expect(await cliFor(inbox)('release', 'y\n')).toMatch(/would stay held, as a conflict.*release 0 held deliveries/s);
  expect(await inbox.api.items('/held')).toMatchObject([{ reason: 'conflict' }]);
});

test("the lists name an emitted event's key, and say why its job waits", async () => {
  const inbox = await startErp([], { handlers: { post: recorder('app:*') } });
  await inbox.api('/handlers/post/pause', {});
  await inbox.api('/emit', { type: 'app:row', key: 'invoice-27', payload: {} });

  for (const list of ['events', 'jobs'])
    expect(await cliFor(inbox)(list)).toMatch(/app:row \(key invoice-27\).*pending: its handler is paused/);
});
