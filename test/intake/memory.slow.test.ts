import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { keysWritten, makeProject, writingHandler } from '../support/project.js';
import { post } from '../support/sender.js';
import { openUpload } from '../support/socket.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const MB = 1_000_000;

const peakMb = ({ child }) =>
  Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))[1]) / 1024;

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

  test('40 whole forgeries of 30 MB stay under 600 MB, and a small one among them is still stored', async () => {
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
