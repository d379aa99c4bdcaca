import { expect, test } from 'vitest';
import { blocksOf, textOf } from '../docs/pages.js';
import { findProgram } from '../support/programs.js';
import { makeProject } from '../support/project.js';
import { portalBody, signatureFor, TOKEN } from '../support/sender.js';
import { startCaddy } from './caddy.js';

// Only Linux has these addresses on loopback without any set-up.
const [OFFICE, SENDER, STRANGER] = ['127.0.0.2', '127.0.0.3', '127.0.0.4'];

test.runIf(findProgram('caddy') && process.platform === 'linux')(
  "the manual's allow-list lets the office reach everything, senders only their URLs, and others nothing",
  async () => {
    const [example] = blocksOf(textOf('docs/operate/security.md'), 'caddyfile');
    const token = TOKEN.padEnd(32, 'x');
    const service = await (await makeProject({}, { ADMIN_PATH: '/admin', ADMIN_TOKEN: token })).serve();
    const caddy = await startCaddy(
      service.url,
      example.replace('198.51.100.0/24', OFFICE).replace('203.0.113.0/24', SENDER),
    );

    async function answersTo(localAddress) {
      // A header must not be able to stand in for the address.
      const headers = { authorization: `Bearer ${token}`, 'x-forwarded-for': OFFICE };
      const get = (path) => caddy.send(path, { localAddress, headers });
      function deliver(path) {
        const body = portalBody();
        const signed = { ...headers, ...signatureFor('portal', body) };
        return caddy.send(path, { method: 'POST', localAddress, headers: signed }, body);
      }
      return {
        delivery: await deliver('/webhooks/portal'),
        prefixedDelivery: await deliver('/api/webhooks/portal'),
        api: await get('/admin/api/status'),
        // Caddy's `path` matcher would take this for a path under /webhooks/, and pass it on with its dots.
        dotted: await get('/admin/api/../../webhooks/portal'),
      };
    }

    expect(await answersTo(OFFICE)).toEqual({ delivery: 200, prefixedDelivery: 200, api: 200, dotted: 405 });
    expect(await answersTo(SENDER)).toEqual({ delivery: 200, prefixedDelivery: 403, api: 403, dotted: 403 });
    expect(await answersTo(STRANGER)).toEqual({ delivery: 403, prefixedDelivery: 403, api: 403, dotted: 403 });
  },
);
