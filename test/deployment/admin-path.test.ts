import { describe, expect, test } from 'vitest';
import { HAS_BROWSER, useBrowser } from '../admin/dashboard/browser.js';
import { makeProject } from '../support/project.js';
import { call, portalBody, post } from '../support/sender.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const TOKEN = 'a-token-of-exactly-32-characters';
const HANDLER = { 'handlers/pay.ts': `export default { on: '*', handle() {} };` };
const bearer = (token) => ({ headers: { authorization: `Bearer ${token}` } });
const statusOf = async (url, init) => (await fetch(url, init)).status;

async function serveUnder(path) {
  const project = await makeProject(HANDLER, { ADMIN_PATH: path, ADMIN_TOKEN: TOKEN });
  return { project, service: await project.serve() };
}

/** Returns the event's id. */
async function deliverOne(service) {
  await service.send({ _id: 'bill-17' });
  return (await call(`${service.adminUrl}/api/events`, bearer(TOKEN))).body.items[0].id;
}

test('under ADMIN_PATH the API and /metrics need a token, and /metrics on the admin port stays open', async () => {
  const { service } = await serveUnder('ops/inbox/');

  for (const path of ['/metrics', '/METRICS/', '/api/status', '/api/events']) {
    const url = `${service.url}/ops/inbox${path}`;
    expect({
      path,
      none: await statusOf(url),
      head: await statusOf(url, { method: 'HEAD' }),
      wrong: await statusOf(url, bearer(TOKEN.toUpperCase())),
      right: await statusOf(url, bearer(TOKEN)),
      withoutPrefix: await statusOf(service.url + path, bearer(TOKEN)),
    }).toEqual({ path, none: 401, head: 401, wrong: 401, right: 200, withoutPrefix: 404 });
  }
  expect(await statusOf(`${service.url}/ops/inbox/events`)).toBe(401);
  expect(await statusOf(`${service.adminUrl}/metrics`)).toBe(200);
  expect((await call(`${service.url}/ops/inbox/api/openapi.json`, bearer(TOKEN))).body.servers).toEqual([
    { url: '/ops/inbox/api' },
  ]);
});

test('without ADMIN_PATH the public port has no admin route', async () => {
  const { service } = await serveUnder('');

  for (const path of ['/', '/admin', '/metrics', '/api/status', '/admin/api/status'])
    expect(await statusOf(service.url + path, bearer(TOKEN))).toBe(404);
});

test('a sender whose URL starts with ADMIN_PATH still delivers', async () => {
  const { service } = await serveUnder('/api');

  expect((await post(`${service.url}/api`, 'portal', portalBody())).body.status).toBe('accepted');
});

test('the commands work through ADMIN_PATH, and say so when ADMIN_URL lacks the path', async () => {
  const { project, service } = await serveUnder('/admin');
  const run = (...args) => project.run(args, { ADMIN_URL: `${service.url}/admin/` });
  const eventId = await deliverOne(service);

  expect(await run('pause', 'pay')).toMatchObject({ code: 0, stderr: '' });
  expect((await run('status')).stdout).toMatch(/pay.*paused/);
  expect((await run('show', eventId, '--raw')).stdout).toContain('bill-17');
  expect(await project.run(['status'], { ADMIN_URL: service.url })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/is the public port.*ADMIN_PATH/s),
  });
});

test('doctor --url says whether the dashboard answers under ADMIN_PATH', async () => {
  const { project, service } = await serveUnder('/admin');
  const doctor = async (variables) => (await project.run(['doctor', '--url', service.url], variables)).stdout;

  expect(await doctor()).toContain(`ok       Dashboard: it is at ${service.url}/admin,`);
  expect(await doctor({ ADMIN_PATH: '/other' })).toContain(`warning  Dashboard: ${service.url}/other answered 404`);
});

test.each([
  [{ ADMIN_TOKEN: TOKEN.slice(1) }, /ADMIN_TOKEN must have at least 32 characters.*openssl rand/],
  [{ ADMIN_TOKEN_MARIA: 'the-own-token-of-maria' }, /ADMIN_TOKEN_MARIA must have at least 32 characters/],
  ...(ON_POSTGRES ? [[{ ADMIN_TOKEN: '' }, /ADMIN_PATH is set, but ADMIN_TOKEN is not.*openssl rand/]] : []),
  [{ ADMIN_PATH: '/webhooks' }, /ADMIN_PATH collides with \/webhooks.*such as \/admin/],
  [{ ADMIN_PATH: '/ops/Webhook/admin' }, /ADMIN_PATH collides with \/webhooks/],
  [{ ADMIN_PATH: '/healthz' }, /ADMIN_PATH collides with a health check.*such as \/admin/],
  [{ ADMIN_PATH: 'readyz/admin' }, /ADMIN_PATH collides with a health check/],
  [{ ADMIN_PATH: '/' }, /ADMIN_PATH must be a path such as \/admin/],
  [{ ADMIN_PATH: '/:name' }, /ADMIN_PATH must be a path such as \/admin/],
  [{ ADMIN_PATH: 'https://hooks.example.com/admin' }, /ADMIN_PATH must be a path such as \/admin/],
])('%j stops the start, and the message gives the fix', async (variables, message) => {
  const project = await makeProject({}, { ADMIN_PATH: '/admin', ADMIN_TOKEN: TOKEN, ...variables });
  const service = project.start();

  await eventually(() => service.ended || service.stdout.includes('"ready"'));
  expect(service).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
});

describe.runIf(HAS_BROWSER)('in a browser', () => {
  const { signIn } = useBrowser();

  test('links, forms, redirects and cookies stay under ADMIN_PATH', async () => {
    const { service } = await serveUnder('/ops/inbox');
    const eventPage = `/ops/inbox/events/${await deliverOne(service)}`;
    const { page, button, press, shows } = await signIn({ adminUrl: service.url }, eventPage, { token: TOKEN });
    const targets = () =>
      page.$$eval('[href], [action], [formaction]', (elements) =>
        elements.map((each) => {
          const target = each.getAttribute('href') ?? each.getAttribute('action') ?? each.getAttribute('formaction');
          return new URL(target, document.baseURI).pathname;
        }),
      );

    expect(page.url()).toBe(service.url + eventPage);
    await shows('bill-17');
    const paths = await targets();
    for (const section of await page.$$eval('nav a', (links) => links.map(({ href }) => href))) {
      expect((await page.goto(section)).status()).toBe(200);
      paths.push(...(await targets()));
    }
    expect(paths).toEqual(expect.arrayContaining(['/ops/inbox/assets/dashboard.css', '/ops/inbox/jobs']));
    expect(paths.filter((path) => !path.startsWith('/ops/inbox/'))).toEqual([]);

    await page.goto('/ops/inbox');
    await press('Pause');
    await page.waitForURL('/ops/inbox/actions/pause*');
    await page.getByRole('main').getByRole('button').first().click();
    await page.waitForURL('/ops/inbox/');
    await button('Resume').waitFor();
    expect((await page.context().cookies()).map(({ path }) => path)).toEqual(['/ops/inbox']);

    await press('Sign out');
    await page.getByLabel('Token', { exact: true }).waitFor();
    expect(await page.context().cookies()).toEqual([]);
  });
});
