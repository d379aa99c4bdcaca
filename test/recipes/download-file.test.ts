import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { downloadFile } from 'webhook-inbox/recipes';
import { HAS_OPENSSL, makeAuthority } from '../support/certificates.js';
import { startInbox, startMock } from '../support/inbox.js';
import { listenOnLoopback } from '../support/net.js';
import { makeProject } from '../support/project.js';
import { tempFolder } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const LOCAL = { allowHttp: true, allowAddresses: ['127.0.0.1'] };

async function download(urls, options) {
  const dir = tempFolder();
  const inbox = await startInbox({
    logLevel: 'debug',
    handlers: { files: downloadFile({ dir, maxAttempts: 2, retryDelayMs: () => 0, ...options }) },
  });
  for (const url of urls) await inbox.send({ downloadUrl: `${url}?signature=s3cret` });
  const jobs = await inbox.settled();
  expect(JSON.stringify([inbox.logs, jobs])).not.toContain('s3cret');
  return { jobs, dir, names: readdirSync(dir).sort() };
}

test('a file is saved under a safe name inside the folder', async () => {
  const { url } = await startMock((request, response) =>
    request.url.startsWith('/moved') ? response.writeHead(302, { location: '/file' }).end() : response.end('content'),
  );
  const saved = [];
  const paths = ['a/Form%201040.pdf', '..%2F..%2Fetc%00%1B%E2%80%AEx', '', 'moved', '%E4%B8%AD'.repeat(300)];
  const { jobs, dir, names } = await download(
    paths.map((path) => `${url}/${path}`),
    { ...LOCAL, handle: (file) => saved.push(file) },
  );

  expect(names).toEqual(
    ['Form 1040.pdf', '....etcx', 'download', 'moved', '中'.repeat(70)].map((name, n) => `${jobs[n].eventId}-${name}`),
  );
  expect(names.map((name) => readFileSync(join(dir, name), 'utf8'))).toEqual(paths.map(() => 'content'));
  expect(saved).toContainEqual({ path: join(dir, names[0]), bytes: 7 });
});

test('a download that is cut off, too large or expired leaves no file, and says why', async () => {
  const { url } = await startMock(({ url: path }, response) => {
    if (path.startsWith('/cut'))
      response.writeHead(200, { 'content-length': 50 }).write('half', () => response.destroy());
    else if (path.startsWith('/endless')) response.write(Buffer.alloc(200));
    else response.writeHead(path.startsWith('/expired') ? 403 : 503).end();
  });
  const { jobs, names } = await download(
    ['cut', 'endless', 'expired', 'busy'].map((path) => `${url}/${path}`),
    { ...LOCAL, maxBytes: 100 },
  );

  expect(jobs.map(({ attempts, message }) => [attempts, message])).toEqual([
    [2, expect.stringContaining('download failed')],
    [1, expect.stringContaining('larger than maxBytes')],
    [1, expect.stringContaining('has expired')],
    [2, expect.stringContaining('503')],
  ]);
  expect(names).toEqual([]);
});

test('by default it takes only HTTPS to public addresses, however the address is written', async () => {
  let connections = 0;
  const server = createServer().on('connection', () => connections++);
  const port = await listenOnLoopback(server);
  const hosts = ['127.0.0.1', 'localhost', '2130706433', '[::ffff:127.0.0.1]'];
  const { jobs } = await download(
    [...hosts.map((host) => `https://${host}:${port}/a`), `http://127.0.0.1:${port}/a`],
    {},
  );
  server.close();

  expect(jobs.map(({ attempts, message }) => [attempts, /not (public|HTTPS)/.exec(message)?.[1]])).toEqual([
    ...hosts.map(() => [1, 'public']),
    [1, 'HTTPS'],
  ]);
  expect(connections).toBe(0);
});

test.runIf(HAS_OPENSSL)('the guard also holds after a redirect from an allowed HTTPS server', async () => {
  const { ca, issue } = makeAuthority();
  let reached = 0;
  const plain = await startMock((_request, response) => response.end(String(++reached)));
  const second = createServer().on('connection', () => reached++);
  await new Promise((listening) => second.listen(0, '127.0.0.2', listening).on('error', listening).unref());
  const targets = { '/downgrade': plain.url, '/private': `https://127.0.0.2:${second.address()?.port ?? plain.port}/` };
  const { port } = await startMock(
    ({ url }, response) =>
      targets[url] ? response.writeHead(302, { location: targets[url] }).end() : response.end('pdf'),
    createServer(issue('files')),
  );
  const handler = `import { downloadFile } from 'webhook-inbox/recipes'; export default downloadFile({ dir: 'out', allowAddresses: ['127.0.0.1'] });`;
  const service = await (await makeProject({ 'handlers/files.ts': handler })).serve({
    NODE_EXTRA_CA_CERTS: ca.certFile,
  });
  for (const path of ['/fine', '/downgrade', '/private'])
    await service.send({ downloadUrl: `https://127.0.0.1:${port}${path}` });

  await eventually(async () => (await service.api.items('/jobs')).every(({ finishedAt }) => finishedAt));
  expect(await service.api.items('/jobs')).toMatchObject([
    { message: expect.stringContaining('not public') },
    { message: expect.stringContaining('not HTTPS') },
    { state: 'done' },
  ]);
  expect(reached).toBe(0);
  second.close();
});
