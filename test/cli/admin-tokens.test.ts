import { expect, test } from 'vitest';
import { makeProject } from '../support/project.js';

const MARIA = 'the-own-token-of-maria';

test("in the service's folder, commands work with a person's own token in ADMIN_TOKEN, and act under her name", {
  tags: 'slow',
}, async () => {
  const project = await makeProject(
    {
      '.env': `ADMIN_TOKEN=the-token-that-is-shared\nADMIN_TOKEN_MARIA=${MARIA}\n`,
      'handlers/pay.ts': `export default { on: '*', handle() {} };`,
    },
    { ADMIN_TOKEN: '' },
  );
  const { adminUrl } = await project.serve();
  const asMaria = (...args) => project.run(args, { ADMIN_TOKEN: MARIA, ADMIN_URL: adminUrl });

  expect(await asMaria('pause', 'pay')).toMatchObject({ code: 0, stderr: '' });
  const [audit, doctor] = await Promise.all([asMaria('audit', '--actor', 'maria'), asMaria('doctor')]);
  expect(audit.stdout).toMatch(/maria .*pay/);
  expect(doctor.stdout).toMatch(/^warning .*serve would not start/m);
  expect(doctor.stdout).not.toMatch(/^problem .*ADMIN_TOKEN/m);
});
