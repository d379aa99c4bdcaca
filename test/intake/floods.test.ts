import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { recorder, startInbox } from '../support/inbox.js';
import { keysWritten, makeProject, writingHandler } from '../support/project.js';
import { portalBody, post } from '../support/sender.js';
import { openUpload } from '../support/socket.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const MB = 1_000_000;

const peakMb = ({ child }) =>
  Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))[1]) / 1024;

test('a body over the limit gets 413 before it has ended, whether declared or chunked', async () => {
  const { url } = await startInbox({ maxBodyBytes: 1_000 });
  const chunked = openUpload(url, { 'transfer-encoding': 'chunked' });
  chunked.socket.write(`3e9\r\n${'x'.repeat(1_001)}\r\n`);

  expect([await openUpload(url, { 'content-length': 1_001 }).status(), await chunked.status()]).toEqual([413, 413]);
  expect((await post(url, 'portal', 'x'.repeat(20 * MB))).status).toBe(413);
});

test('JSON nested 50,000 deep is accepted and handled', async () => {
  const handler = recorder();
  const inbox = await startInbox({ handlers: { handler, serial: recorder('*', { serialKey: () => 'a' }) } });
  const body = portalBody({ metadata: 0 }).replace(
    '"metadata":0',
    `"metadata":${'['.repeat(50_000)}${']'.repeat(50_000)}`,
  );

  expect((await inbox.post('portal', body)).status).toBe(200);
  expect(await inbox.settled()).toMatchObject([{ state: 'done' }, { state: 'done' }]);
  expect(handler.events[0].rawBody.toString()).toBe(body);
});

test('a signed 30 MB body is accepted and handled', async () => {
  const handler = recorder('*', { serialKey: () => 'a' });
  const inbox = await startInbox({ handlers: { handler } });

  expect((await inbox.send({ text: 'scanned text '.repeat((30 * MB) / 13) })).status).toBe(200);
  await inbox.settled(60_000);
  expect(handler.events.map(({ rawBody }) => Math.round(rawBody.length / MB))).toEqual([30]);
});

describe.runIf(ON_POSTGRES && existsSync('/proc/self/status'))('memory', () => {
  test('60 stalled unsigned uploads of 30 MB stay under 600 MB, shut nobody out, and are dropped', async () => {
    const service = await (await makeProject()).serve();
    const filler = Buffer.alloc(30 * MB - 1);
    const uploads = Array.from({ length: 60 }, () => openUpload(service.url, { 'content-length': 30 * MB }));
    const written = Promise.all(uploads.map(({ socket }) => new Promise((done) => socket.write(filler, done))));
    expect((await service.send()).status).toBe(200);
    await written;

    expect((await service.send()).status).toBe(200);
    await eventually(async () => (await service.send({ text: 'x'.repeat(20 * MB) })).status === 200, 5_000, 500);
    expect(peakMb(service)).toBeLessThan(600);
    expect(new Set(await Promise.all(uploads.map(({ status }) => status(30_000))))).toEqual(new Set([408, 503]));
  });

  test('40 whole forgeries of 30 MB stay under 600 MB, and a small one among them is still sealed', async () => {
    const project = await makeProject();
    const service = await project.serve();
    const filler = randomBytes(30 * MB);
    const forge = (body) => post(service.url, 'portal', body, { 'x-signature': randomBytes(32).toString('hex') });
    for (let round = 0; round < 10; round++) await Promise.all([filler, filler, filler, filler, 'small'].map(forge));

    const small = 'select from webhook_inbox.unverified where size = 5';
    await eventually(async () => (await project.sql(small)).length === 10, 50_000, 200);
    expect(peakMb(service)).toBeLessThan(600);
  });

  test('aborted uploads give their share of the budget back', async () => {
    const service = await (await makeProject()).serve();
    for (let n = 0; n < 10; n++) {
      const { socket } = openUpload(service.url, { 'content-length': 30 * MB });
      await new Promise((done) => socket.end(Buffer.alloc(29 * MB), done));
    }
    await eventually(() => service.logs().filter(({ outcome }) => outcome === 'upload_aborted').length === 10);
    expect((await service.send({ text: 'x'.repeat(30 * MB) })).status).toBe(200);
  });

  test('a backlog of 30 MB bodies drains in bounded memory', async () => {
    const project = await makeProject({ 'handlers/write.ts': writingHandler({ after: 'await sleep(300)' }) });
    const receiver = await project.serve({ ROLE: 'receiver' });
    for (let n = 0; n < 24; n++) await receiver.send({ text: 'x'.repeat(30 * MB) });

    const worker = await project.serve({ ROLE: 'worker' });
    await eventually(async () => (await keysWritten(project)).length === 24, 60_000, 200);
    expect(peakMb(worker)).toBeLessThan(800);
  });
});
