import { describe, expect, test } from 'vitest';
import { recorder, startInbox, startMock } from '../support/inbox.js';
import { freePort } from '../support/net.js';
import { findProgram } from '../support/programs.js';
import { logged, makeProject } from '../support/project.js';
import { portalBody } from '../support/sender.js';
import { eventually } from '../support/wait.js';
import { startCaddy } from './caddy.js';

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
