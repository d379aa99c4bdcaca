import { readdirSync, readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { brotliCompressSync, gzipSync } from 'node:zlib';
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
  const dir = join(tempFolder(), 'files');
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
  expect(saved).toContainEqual({ name: names[0], path: join(dir, names[0]), bytes: 7 });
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

test('only a 200 is the file: a 202, a 204, a 206 and endless redirects are tried again', async () => {
  let requests = 0;
  const { url } = await startMock(({ url: path }, response) => {
    requests++;
    response.writeHead(Number(path.slice(1, 4)), { location: path }).end('not the file');
  });
  const { jobs, names } = await download(
    [202, 204, 206, 302].map((status) => `${url}/${status}`),
    LOCAL,
  );

  expect(jobs.map(({ attempts, message }) => [attempts, /20\d|more than 5/.exec(message)?.[0]])).toEqual([
    [2, '202'],
    [2, '204'],
    [2, '206'],
    [2, 'more than 5'],
  ]);
  expect({ names, requests }).toEqual({ names: [], requests: 2 * (3 + 6) });
});

test("a file's bytes are what its name says, whatever encoding they came in, and only its owner can read them", async () => {
  const csv = Buffer.from('a,b\n1,2\n');
  const packed = gzipSync(csv);
  const served = {
    'labelled.csv.gz': ['gzip', packed, packed],
    'packed-again.csv.gz': ['gzip', gzipSync(packed), packed],
    'plain.csv.gz': ['identity', packed, packed],
    'packed.csv': ['GZIP', packed, csv],
    'brotli.csv': ['br', brotliCompressSync(csv), csv],
    'mislabelled.csv': ['UTF-8', csv, csv],
    'cut.csv': ['gzip', packed.subarray(0, -6), 'download failed'],
    'bomb.csv': ['gzip', gzipSync(Buffer.alloc(100_000)), 'larger than maxBytes'],
    'unknown.csv': ['compress', csv, 'cannot be read'],
  };
  const { url } = await startMock(({ url: path }, response) => {
    const [encoding, body] = served[/[^/?]+/.exec(path)[0]];
    response.writeHead(200, { 'content-encoding': encoding }).end(body);
  });
  const { jobs, dir, names } = await download(
    Object.keys(served).map((name) => `${url}/${name}`),
    { ...LOCAL, maxBytes: 1_000 },
  );

  expect(jobs.map(({ message }, n) => message ?? readFileSync(join(dir, names[n])))).toEqual(
    Object.values(served).map(([, , result]) =>
      typeof result === 'string' ? expect.stringContaining(result) : result,
    ),
  );
  expect(names).toHaveLength(6);
  if (process.platform === 'win32') return;
  const modeOf = (name) => (statSync(join(dir, name)).mode & 0o777).toString(8);
  expect(['.', ...names].map(modeOf)).toEqual(['700', ...names.map(() => '600')]);
});

test("the job's timeout ends a download that stalls, and leaves nothing", async () => {
  let open = 0;
  const { url } = await startMock((_request, response) => {
    open++;
    response.on('close', () => open--).write('half');
  });
  const { jobs, dir } = await download([`${url}/slow`], { ...LOCAL, timeoutMs: 300 });

  expect(jobs).toMatchObject([{ state: 'dead', error: expect.stringContaining('TimeoutError') }]);
  await eventually(() => open === 0 && readdirSync(dir).length === 0);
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
