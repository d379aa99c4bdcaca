import { expect, test } from 'vitest';
import { startInbox } from '../support/inbox.js';
import { KEYS, portalBody, sign, talonicBody } from '../support/sender.js';

test('a bad signature gets 401 with its cause, never the right digest, and stores nothing', async () => {
  const inbox = await startInbox();
  const body = portalBody();
  const right = sign(body);
  const cases = [
    [undefined, 'signature_missing'],
    ['', 'signature_missing'],
    [right.slice(2), 'signature_malformed'],
    [`${right}00`, 'signature_malformed'],
    [`${right.slice(2)}zz`, 'signature_malformed'],
    [sign(body, 'another key'), 'signature_mismatch'],
    [sign(body, KEYS.talonic), 'signature_mismatch'],
    [sign(`${body}\n`), 'signature_mismatch'],
  ];
  for (const [signature, code] of cases) {
    const answer = await inbox.post('portal', body, signature === undefined ? {} : { 'x-signature': signature });
    expect(answer).toMatchObject({ status: 401, body: { error: { code } } });
    expect(JSON.stringify([answer.body, inbox.logs])).not.toContain(right);
  }
  const other = await inbox.post('talonic', body, { 'x-talonic-signature': `t=1700000000,v1=${right}` });
  expect(other).toMatchObject({
    status: 401,
    body: { error: { message: expect.stringContaining('delivery destination') } },
  });
  expect((await inbox.post('portal', 'not JSON', { 'x-signature': right })).status).toBe(401);
  expect(await inbox.api.items('/events?type=*')).toEqual([]);
  expect(await inbox.api.items('/held')).toEqual([]);
});

test('a digest may be in either case, prefixed or not, by the current or the previous key', async () => {
  const inbox = await startInbox({ keys: { portal: ['new key', 'old key'], talonic: KEYS.talonic } });
  for (const spell of [(body) => sign(body, 'new key').toUpperCase(), (body) => `sha256=${sign(body, 'old key')}`]) {
    const body = portalBody();
    expect(
      (await inbox.post('portal', body, { 'x-signature': spell(body), 'content-type': 'text/plain; charset=latin1' }))
        .status,
    ).toBe(200);
  }
  const body = talonicBody('job.started');
  const digest = sign(body, KEYS.talonic);
  expect(
    (await inbox.post('talonic', body, { 'x-signature': digest, 'x-talonic-signature': sign('other') })).status,
  ).toBe(401);
  expect((await inbox.post('talonic', body, { 'x-signature': digest })).status).toBe(200);
});
