// Compiled, and never run. A route or a page that declares no level of access must not compile.
import { h } from 'preact';
import * as z from 'zod';
import { page } from '../../src/admin/dashboard/page.js';
import { route } from '../../src/admin/route.js';

const open = { name: 'open', method: 'get', path: '/', summary: '', input: z.object({}), output: z.null() } as const;
route({ ...open, access: 'viewer' }, async () => null);
// @ts-expect-error: `access` is missing.
route(open, async () => null);

const openPage = { path: '/', summary: '', data: {}, load: async () => ({}), view: () => h('p', null) };
page({ ...openPage, access: 'viewer' });
// @ts-expect-error: `access` is missing.
page(openPage);
