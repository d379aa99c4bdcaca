import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { HAS_OPENSSL } from '../support/certificates.js';
import { makeProject } from '../support/project.js';
import { call, portalBody, post, sign, talonicBody } from '../support/sender.js';
import { API_KEY, extraction, startTalonicApi } from '../support/talonic-api.js';
import { eventually } from '../support/wait.js';
import { followSection } from './follow.js';

const PAGE = 'docs/operate/troubleshooting.md';

const follow = (heading, project, variables) => followSection(PAGE, heading, 0, project, variables);

test.runIf(HAS_OPENSSL)(
  'the runbooks find a wrong path and key, rotate the key, add a token and catch up',
  async () => {
    const body = portalBody({ eventId: 'under-the-new-key' });
    const talonic = await startTalonicApi({ extractions: [extraction(1, { created_at: new Date().toISOString() })] });
    const project = await makeProject({ 'body.json': body }, { TALONIC_API_KEY: API_KEY, TALONIC_URL: talonic.url });
    const before = await project.serve();
    await post(before.url, 'portal', body, { 'x-signature': sign(body, 'whk_new') });
    await post(before.url, 'protal', body);
    await eventually(async () => (await before.api('/status')).body.intake.wrongPaths.length === 1);
    const variables = { ADMIN_URL: before.adminUrl, PUBLIC_URL: before.url, SIGNATURE: sign(body) };

    expect(await follow('Nothing arrives', project, variables)).toMatch(
      /has WEBHOOK_PRIVATE_KEY.*\/webhooks\/protal \(1,/s,
    );
    expect(await follow('Every delivery gets 401', project, variables)).toMatch(
      /portal has refused 1 delivery since.*1 unverified delivery.*first expires in 7 days.*WEBHOOK_PRIVATE_KEY signed/s,
    );
    await followSection('docs/operate/keys.md', 'URL tokens', 0, project);
    const [, token] = /TALONIC_URL_TOKEN=(\w+)/.exec(readFileSync(`${project.cwd}/.env`, 'utf8'));
    const unsigned = async ({ url }, claimed) =>
      (await call(`${url}/webhooks/talonic/${claimed}`, { method: 'POST', body: talonicBody('job.started') })).status;
    expect(await unsigned(before, token)).toBe(404);
    await before.kill('SIGTERM');

    const keys = { WEBHOOK_PRIVATE_KEY: 'whk_new', WEBHOOK_PRIVATE_KEY_PREVIOUS: project.env.WEBHOOK_PRIVATE_KEY };
    const service = await project.serve({ ...keys, LOG_LEVEL: 'trace' });
    const after = { ...keys, ADMIN_URL: service.adminUrl, PUBLIC_URL: service.url };
    await eventually(
      async () => (await service.api.items('/events?source=portal'))[0].dedupeKey === 'under-the-new-key',
    );
    expect((await service.send()).status).toBe(200);
    expect([await unsigned(service, token), await unsigned(service, `${token}0`)]).toEqual([200, 401]);
    expect(await followSection('docs/operate/catch-up.md', 'The `catch-up`', 0, project, after)).toMatch(
      /would make 1 event.*Made 1 event/s,
    );

    const printed = await follow('Nothing arrives', project, after);
    expect(printed).toContain('has TALONIC_URL_TOKEN, at');
    expect(printed).not.toMatch(/portal has/);
    const metrics = await (await fetch(`${service.adminUrl}/metrics`)).text();
    expect(JSON.stringify([printed, metrics, before.logs(), service.logs()])).not.toContain(token);
  },
  120_000,
);
