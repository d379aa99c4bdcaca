import { expect, test } from 'vitest';
import { linkPackages, textOf } from '../docs/pages.js';
import { ROOT } from '../support/child.js';
import { launchForTest } from '../support/project.js';
import { tempFolder } from '../support/storage.js';

test("a source's record schema types the rows of saveRecords", async () => {
  const cwd = tempFolder({
    'tsconfig.json': textOf('templates/tsconfig-template.json'),
    'handlers/typed.ts': `
      import { talonic, z } from 'webhook-inbox';
      import { saveRecords } from 'webhook-inbox/recipes';

      const invoices = talonic({ record: z.object({ total: z.number() }) });
      const orders = talonic({ record: z.object({ item: z.string() }) });
      declare module 'webhook-inbox' {
        interface Sources { talonic: typeof invoices; orders: typeof orders }
      }

      saveRecords({ table: 't', map: ({ data }) => ({ cents: data.total * 100 }) }).with({ table: 'u' });
      saveRecords({ table: 't', source: 'orders', map: ({ data }) => ({ item: data.item.trim() }) });
      saveRecords({ table: 't', source: 'undeclared', map: ({ filename }) => ({ file: filename?.trim() }) });
      // @ts-expect-error
      saveRecords({ table: 't', map: ({ data }) => ({ total: data.total.trim() }) });`,
  });
  linkPackages(cwd);
  expect(await launchForTest(`${ROOT}node_modules/.bin/tsc`, [], { cwd }).exited).toMatchObject({
    code: 0,
    stdout: '',
  });
});
