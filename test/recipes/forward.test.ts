import { randomBytes } from 'node:crypto';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { expect, test } from 'vitest';
import { forward } from 'webhook-inbox/recipes';
import { startInbox, startMock } from '../support/inbox.js';
import { portalBody } from '../support/sender.js';

const secret = `whsec_${randomBytes(24).toString('base64')}`;

test('the official library verifies what is forwarded, under one id through retries, with numbers exact', async () => {
  const statuses = [500, 302, 204];
  const received = [];
  const { url } = await startMock(async (request, response) => {
    const body = await text(request);
    received.push({
      id: request.headers['webhook-id'],
      body,
      message: new Webhook(secret).verify(body, request.headers),
    });
    response.writeHead(statuses.shift(), { location: '/' }).end();
  });
  const inbox = await startInbox({ handlers: { onward: forward({ on: '*', url, secret, retryDelayMs: () => 0 }) } });
  await inbox.post('portal', `\ufeff${portalBody({ name: 'Zoë', n: 0 }).replace('"n":0', '"n":12345678901234567890')}`);

  const [job] = await inbox.settled();
  expect(job).toMatchObject({ state: 'done', attempts: 3 });
  expect(new Set(received.map(({ id }) => id)).size).toBe(1);
  expect(received[2].message).toMatchObject({ type: 'portal:extraction', eventId: job.eventId, data: { name: 'Zoë' } });
  expect(received[2].body).toContain('12345678901234567890');
});

test('410 kills the job, and a bad URL or secret stops the start', async () => {
  const { url } = await startMock((_request, response) => response.writeHead(410).end());
  const inbox = await startInbox({ handlers: { onward: forward({ on: '*', url, secret }) } });
  await inbox.send();

  expect(await inbox.settled()).toMatchObject([{ state: 'dead', attempts: 1 }]);
  expect(() => forward({ on: '*', url: 'localhost:8080', secret })).toThrow('must start with http');
  expect(() => forward({ on: '*', url, secret: 'not base64!' })).toThrow('must be base64');
});
