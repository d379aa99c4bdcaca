import { createServer } from 'node:https';
import { buffer } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { HAS_OPENSSL, makeAuthority } from '../support/certificates.js';
import { recorder, startInbox, startMock } from '../support/inbox.js';
import { makeProject } from '../support/project.js';
import { portalBody, sign } from '../support/sender.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

/** Passes requests on to `targetOf()`, after `change` has had its way with them. */
const proxyTo =
  (targetOf, change = (_message) => {}) =>
  async (request, response) => {
    const { host: _host, connection: _connection, 'content-length': _length, ...headers } = request.headers;
    const message = { method: 'POST', headers, body: await buffer(request) };
    const refusal = change(message);
    if (refusal) return response.writeHead(refusal, { location: 'https://elsewhere.example/' }).end('<html>');
    const answer = await fetch(targetOf() + request.url, message);
    response.writeHead(answer.status).end(await answer.text());
  };

async function startDoctor(inbox) {
  const project = await makeProject({}, { DATABASE_URL: inbox.storage.databaseUrl });
  return async (url, variables = {}) => {
    const { code, stdout } = await project.run(['doctor', '--url', url], variables);
    return { code, stdout, problem: /^problem +(.*)/m.exec(stdout)?.[1] };
  };
}

describe.runIf(ON_POSTGRES)('doctor --url', () => {
  test('checks each key, leaves no trace, and fails for another key or while real deliveries are refused', async () => {
    const handler = recorder();
    const inbox = await startInbox({ handlers: { handler } });
    const doctor = await startDoctor(inbox);

    expect(await doctor(` ${inbox.url}/webhooks/portal/`)).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/DNS.*Connection.*has WEBHOOK_PRIVATE_KEY.*has TALONIC_WEBHOOK_SECRET.*unchanged/s),
    });
    expect(await doctor(inbox.url, { WEBHOOK_PRIVATE_KEY: 'whk_another' })).toMatchObject({
      code: 1,
      problem: 'Key: the service has another WEBHOOK_PRIVATE_KEY than this folder.',
    });
    for (let n = 0; n < 3; n++) await inbox.post('portal', portalBody(), { 'x-signature': sign('other') });
    await eventually(async () => (await inbox.api('/status')).body.sources[0].refusals.signature_mismatch === 3);
    expect(await doctor(inbox.url)).toMatchObject({
      code: 1,
      problem: expect.stringMatching(/^Sender: portal has refused 3 deliveries since/),
    });

    expect(await inbox.sql('select sum(count)::int from webhook_inbox.delivery_counts')).toEqual([{ sum: 3 }]);
    expect(await inbox.sql('select from webhook_inbox.unverified')).toHaveLength(3);
    expect([handler.events, await inbox.api.items('/held')]).toEqual([[], []]);
  });

  test('names what a proxy does wrong, and a replica that differs', async () => {
    const inbox = await startInbox();
    const other = await startInbox({ storage: inbox.storage, keys: { portal: 'whk_old' } });
    const doctor = await startDoctor(inbox);
    const faults = [
      [() => 308, /^Proxy: .* redirects \(308\) to https:\/\/elsewhere/],
      [() => 502, /^Proxy: something other than the inbox answered 502/],
      [({ body }) => body.length > 1e6 && 413, /^Proxy: a body of 4.2 MB is refused with 413/],
      [({ headers }) => void delete headers['x-signature'], /^Proxy: it drops x-signature/],
      [({ headers }) => void delete headers['webhook-inbox-probe'], /^Proxy: it drops headers/],
      [
        (message) => void Object.assign(message, { body: JSON.stringify(JSON.parse(message.body)) }),
        /changes the body/,
      ],
    ];
    for (const [change, named] of faults) {
      const { url } = await startMock(proxyTo(() => inbox.url, change));
      expect(await doctor(url)).toMatchObject({ code: 1, problem: expect.stringMatching(named) });
    }
    let turn = 0;
    const balancer = await startMock(proxyTo(() => [inbox, other][turn++ % 2].url));
    expect((await doctor(balancer.url)).stdout).toMatch(/another WEBHOOK_PRIVATE_KEY.*3 of 6 probes failed/s);
    expect(await inbox.sql('select from webhook_inbox.unverified')).toEqual([]);
  }, 120_000);

  test.runIf(HAS_OPENSSL)('names a certificate that is not trusted or soon expires, and a closed port', async () => {
    const inbox = await startInbox();
    const doctor = await startDoctor(inbox);
    const { ca, issue } = makeAuthority();
    const server = createServer(issue('inbox'));
    const { port } = await startMock(
      proxyTo(() => inbox.url),
      server,
    );

    expect((await doctor(`127.0.0.1:${port}`)).problem).toMatch(
      /^Certificate: a sender would refuse it \(.*certificate/,
    );
    expect(await doctor(`https://127.0.0.1:${port}`, { NODE_EXTRA_CA_CERTS: ca.certFile })).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/warning +Certificate: it is trusted, and expires in 4\d h/),
    });
    server.close();
    expect((await doctor(`https://127.0.0.1:${port}`)).problem).toMatch(/^Connection: cannot reach port/);
  });
});

test.each(['--url', '--signature'])('doctor refuses an empty %s, as from an unset shell variable', async (option) => {
  const project = await makeProject();
  const { code, stdout, stderr } = await project.run(['doctor', option, '']);
  expect([code, stdout + stderr]).toEqual([1, expect.stringContaining(option)]);
});
