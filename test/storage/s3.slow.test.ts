import { createHash, randomBytes } from 'node:crypto';
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { examplesOf, linkPackages, textOf } from '../docs/pages.js';
import { ROOT } from '../support/child.js';
import { gate, startMock } from '../support/inbox.js';
import { launchForTest, logged, makeProject } from '../support/project.js';
import { tempFolder } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { MISSING, SDK, startS3 } from './s3.js';

const MIB = 2 ** 20;
const EXAMPLE = examplesOf('docs/guides/object-storage.md')['handlers/upload-files.ts'];
// More than two of the SDK's parts, so that an upload of it is under way before its last byte has come.
const LARGE = randomBytes(12 * MIB);

// .ci/run sets this variable, so that a failed install fails the tests there.
beforeEach(({ skip }) => skip(Boolean(MISSING) && !process.env.TEST_REQUIRE_S3, MISSING));

function linkSdk(folder) {
  mkdirSync(join(folder, 'node_modules'), { recursive: true });
  symlinkSync(SDK, join(folder, 'node_modules/@aws-sdk'));
}

/** Serves the manual's example, and lets it download from this machine. */
async function serveExample(env) {
  const project = await makeProject(
    {
      'example.ts': EXAMPLE,
      'handlers/upload.ts': `import example from '../example.ts';
        export default example.with({ allowHttp: true, allowAddresses: ['127.0.0.1'], maxBytes: ${16 * MIB}, maxAttempts: 1 });`,
    },
    env,
  );
  linkSdk(project.cwd);
  return project.serve();
}

const endedJobs = (service) =>
  eventually(async () => {
    const jobs = await service.api.items('/jobs');
    return jobs.every(({ finishedAt }) => finishedAt) && jobs.reverse();
  }, 60_000);

const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');

test("the manual's example passes the type check of a new project", async () => {
  const cwd = tempFolder({
    'handlers/upload.ts': EXAMPLE,
    'tsconfig.json': textOf('templates/tsconfig-template.json'),
  });
  linkPackages(cwd);
  linkSdk(cwd);

  const tsc = launchForTest(`${ROOT}node_modules/.bin/tsc`, [], { cwd });
  expect(await tsc.exited).toMatchObject({ code: 0, stdout: '' });
});

test("the manual's example stores each file whole, and a replay adds no object", async () => {
  const files = { 'empty.pdf': Buffer.alloc(0), 'Prüfung 1040+.pdf': Buffer.from('%PDF'), 'large.pdf': LARGE };
  const { url } = await startMock((request, response) =>
    response.setHeader('content-type', 'application/pdf').end(files[decodeURIComponent(request.url.slice(1))]),
  );
  const s3 = await startS3();
  const service = await serveExample(s3.env);
  for (const name of Object.keys(files)) await service.send({ downloadUrl: `${url}/${encodeURIComponent(name)}` });

  const jobs = await endedJobs(service);
  expect(jobs).toMatchObject([{ state: 'done' }, { state: 'done' }, { state: 'done' }]);
  await service.api('/replay', { state: 'done', handler: 'upload' });
  await eventually(() => logged(service, 'uploaded').length === 6, 60_000);

  const keys = Object.keys(files).map((name, n) => `${jobs[n].eventId}-${name}`);
  expect(await s3.keys()).toEqual(keys);
  const objects = await Promise.all(keys.map(s3.read));
  expect(objects.map(({ bytes, contentType }) => ({ hash: sha256(bytes), contentType }))).toEqual(
    Object.values(files).map((bytes) => ({ hash: sha256(bytes), contentType: 'application/pdf' })),
  );
});

test('a download that is cut off, too large or cancelled during its upload leaves no object and no parts', async () => {
  const s3 = await startS3();
  const service = await serveExample(s3.env);
  const endings = [
    (response) => response.destroy(),
    (response) => response.end(LARGE),
    () => service.api('/cancel', { handler: 'upload', state: 'running' }),
  ];
  for (const end of endings) {
    const requested = gate();
    const { url } = await startMock((_request, response) => requested.open(response));
    await service.send({ downloadUrl: `${url}/report.pdf` });
    const response = await requested.opened;
    response.write(LARGE);
    await eventually(async () => (await s3.unfinishedUploads()) === 1, 60_000);
    await end(response);
    await eventually(async () => (await s3.unfinishedUploads()) === 0, 60_000);
  }

  expect(await endedJobs(service)).toMatchObject([
    { state: 'dead', message: 'The download failed: ECONNRESET.' },
    { state: 'dead', message: expect.stringContaining('larger than maxBytes') },
    { state: 'cancelled' },
  ]);
  expect(await s3.keys()).toEqual([]);
});

test('an upload that the store refuses fails the job with the reason', async () => {
  const { url } = await startMock((_request, response) => response.end('%PDF'));
  const s3 = await startS3();
  const service = await serveExample({ ...s3.env, S3_SECRET_ACCESS_KEY: 'wrong' });
  await service.send({ downloadUrl: `${url}/report.pdf` });

  expect(await endedJobs(service)).toMatchObject([
    { state: 'dead', error: expect.stringContaining('SignatureDoesNotMatch') },
  ]);
  expect(await s3.keys()).toEqual([]);
});
