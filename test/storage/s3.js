import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { onTestFailed, onTestFinished } from 'vitest';
import { launchForTest } from '../support/project.js';
import { tempFolder } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const HERE = fileURLToPath(new URL('.', import.meta.url));
export const SDK = `${HERE}node_modules/@aws-sdk`;

/** Why these tests cannot run, if they cannot. */
export const MISSING =
  (!existsSync(SDK) && 'The AWS SDK is not installed. Run: npm ci --prefix test/storage') ||
  (!existsSync('/usr/lib/python3/dist-packages/swift') && 'Swift is not installed. Run: apt-get install python3-swift');

const credentials = { accessKeyId: 'test:inbox', secretAccessKey: 'made-up-secret' };
const [region, Bucket] = ['us-east-1', 'reports'];

/** Starts an S3-compatible server with one empty bucket. `env` has the variables that the manual's example reads. */
export async function startS3() {
  // Debian installs Swift for its own Python, which may not be the first on the path.
  const server = launchForTest('/usr/bin/python3', [
    `${HERE}s3-server.py`,
    tempFolder(),
    credentials.accessKeyId,
    credentials.secretAccessKey,
  ]);
  await eventually(() => server.ended || server.stdout.endsWith('\n'), 60_000);
  if (server.ended) throw new Error(`Swift did not start:\n${server.stderr}`);
  onTestFailed(() => console.error(`Swift's log:\n${server.stderr}`));

  const endpoint = `http://127.0.0.1:${server.stdout.trim()}`;
  const { S3 } = createRequire(import.meta.url)('@aws-sdk/client-s3');
  // With the credentials, the region and the mode all given, the SDK asks no other host for them.
  const client = new S3({ endpoint, region, credentials, defaultsMode: 'standard' });
  onTestFinished(() => client.destroy());
  await client.createBucket({ Bucket });
  return {
    env: {
      S3_ENDPOINT: endpoint,
      S3_REGION: region,
      S3_BUCKET: Bucket,
      S3_ACCESS_KEY_ID: credentials.accessKeyId,
      S3_SECRET_ACCESS_KEY: credentials.secretAccessKey,
      AWS_EC2_METADATA_DISABLED: 'true',
    },
    keys: async () => ((await client.listObjectsV2({ Bucket })).Contents ?? []).map(({ Key }) => Key),
    unfinishedUploads: async () => (await client.listMultipartUploads({ Bucket })).Uploads?.length ?? 0,
    async read(Key) {
      const { Body, ContentType } = await client.getObject({ Bucket, Key });
      return { contentType: ContentType, bytes: Buffer.from(await Body.transformToByteArray()) };
    },
  };
}
