import { readFileSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ROOT } from '../support/child.js';
import { recorder, startInbox, startMock } from '../support/inbox.js';
import { freePort } from '../support/net.js';
import { findProgram } from '../support/programs.js';
import { launchForTest, logged, makeProject } from '../support/project.js';
import { portalBody, signatureFor } from '../support/sender.js';
import { tempFolder } from '../support/storage.js';
import { eventually } from '../support/wait.js';

// These keep the test from changing the machine or listening beyond loopback.
const OPTIONS = 'admin off\nskip_install_trust\nauto_https disable_redirects\ndefault_bind 127.0.0.1';

async function startCaddy(inboxUrl) {
  const DOMAIN = `localhost:${await freePort()}`;
  const cwd = tempFolder({ Caddyfile: readFileSync(`${ROOT}Caddyfile`, 'utf8').replace('{\n', `{\n${OPTIONS}\n`) });
  const caddy = launchForTest(findProgram('caddy'), ['run'], {
    cwd,
    env: { DOMAIN, INBOX_ADDRESS: new URL(inboxUrl).host, HOME: cwd, XDG_DATA_HOME: cwd },
  });
  await eventually(() => caddy.stderr.includes('certificate obtained successfully'));
  const ca = readFileSync(join(cwd, 'caddy/pki/authorities/local/root.crt'));
  const post = (path, body, headers = signatureFor('portal', body)) =>
    new Promise((resolve, reject) => {
      const options = { method: 'POST', ca, family: 4, headers };
      request(`https://${DOMAIN}${path}`, options, (answer) => resolve(answer.resume().statusCode))
        .on('error', reject)
        .end(body);
    });
  await eventually(() => post('/', ''));
  return Object.assign(caddy, { post });
}

describe.runIf(findProgram('caddy'))('behind our Caddyfile', () => {
  test('a delivery arrives over HTTPS with its bytes', async () => {
    const handler = recorder();
    const inbox = await startInbox({ handlers: { handler } });
    const caddy = await startCaddy(inbox.url);
    const body = portalBody({ text: 'é'.repeat(1_000_000) });

    expect(await caddy.post('/webhooks/portal', body)).toBe(200);
    await inbox.settled();
    expect(handler.events.map(({ rawBody }) => rawBody.toString() === body)).toEqual([true]);
  });

  test('deliveries wait while the inbox finishes its jobs, stops and starts again', async () => {
    const slow = `export default { on: '*', handle: (_, { log }) => (log.info('begun'), new Promise(() => {})) };`;
    const project = await makeProject({ 'handlers/slow.ts': slow }, { PORT: String(await freePort()) });
    const before = await project.serve({ SHUTDOWN_SECONDS: '4' });
    const caddy = await startCaddy(before.url);
    const deliver = () => caddy.post('/webhooks/portal', portalBody({ text: 'x'.repeat(200_000) }));
    await deliver();
    await eventually(() => logged(before, 'begun').length > 0);

    const stopped = before.kill('SIGTERM');
    await eventually(() => /status code out of tolerances|HTTP request failed/.test(caddy.stderr));
    const whileStopping = deliver();
    await stopped;
    const whileAway = deliver();
    await project.serve();
    expect(await Promise.all([whileStopping, whileAway])).toEqual([200, 200]);
  });

  test('a request that fails leaves no URL token in the log', async () => {
    const broken = await startMock((request, response) =>
      request.url.startsWith('/webhooks') ? request.socket.destroy() : response.end(),
    );
    const caddy = await startCaddy(broken.url);

    expect(await caddy.post('/webhooks/talonic/the-secret-token', '{}', { 'transfer-encoding': 'chunked' })).toBe(502);
    await eventually(() => caddy.stderr.includes('"status":502'));
    expect(caddy.stderr + caddy.stdout).not.toContain('the-secret-token');
  });
});
