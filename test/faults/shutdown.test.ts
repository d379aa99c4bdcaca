import { expect, test } from 'vitest';
import { keysWritten, logged, makeProject, writingHandler } from '../support/project.js';
import { call, portalBody, sign } from '../support/sender.js';
import { openUpload } from '../support/socket.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

test.runIf(ON_POSTGRES)(
  'on SIGTERM it turns unready, answers requests in progress, and requeues unfinished jobs without counting an attempt',
  async () => {
    const after = `if (process.env.WAIT) await new Promise((goOn) => {
    if (event.dedupeKey === 'brief') process.once('SIGUSR2', goOn);
    log.info('began');
  })`;
    const project = await makeProject({ 'handlers/write.ts': writingHandler({ after }) }, { SHUTDOWN_SECONDS: '3' });
    const service = await project.serve({ WAIT: 'yes' });
    const body = portalBody({ eventId: 'in progress' });
    const upload = openUpload(service.url, { 'content-length': body.length, 'x-signature': sign(body) });
    for (const eventId of ['endless', 'brief']) await service.send({ eventId });
    await eventually(() => logged(service, 'began').length === 2);

    const exited = service.kill('SIGTERM');
    await eventually(async () => (await call(`${service.url}/readyz`)).status === 503);
    expect((await service.send()).status).toBe(503);
    service.child.kill('SIGUSR2');
    upload.socket.write(body);
    expect(await upload.status()).toBe(200);
    expect((await exited).code).toBe(0);
    expect(await keysWritten(project)).toEqual(['brief']);
    expect(await project.sql('select state, attempts from webhook_inbox.jobs')).toEqual(
      Array(2).fill({ state: 'ready', attempts: 0 }),
    );

    await project.serve();
    await eventually(async () => (await project.sql('select from effects where attempt = 1')).length === 3);
  },
);
