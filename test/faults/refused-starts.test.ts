import { expect, test } from 'vitest';
import { makeProject } from '../support/project.js';
import { ON_POSTGRES } from '../support/storage.js';

test.runIf(ON_POSTGRES)('a build older than the schema says so and does not start', async () => {
  const project = await makeProject();
  await project.sql('insert into webhook_inbox.migrations (version) values (999)');
  expect(await project.run(['serve'])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/version 999.*older/),
  });
});

test.runIf(ON_POSTGRES)('a stricter default isolation level is refused with its fix', async () => {
  const project = await makeProject();
  await project.sql(
    `alter database ${new URL(project.env.DATABASE_URL).pathname.slice(1)} set default_transaction_isolation = serializable`,
  );
  expect(await project.run(['serve'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("= 'read committed'"),
  });
});
