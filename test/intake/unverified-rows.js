import { randomBytes } from 'node:crypto';
import { portalBody } from '../support/sender.js';
import { eventually } from '../support/wait.js';

export const forge = (inbox, body = portalBody({ note: 'forged' })) =>
  inbox.post('portal', body, { 'x-signature': randomBytes(32).toString('hex') });
export const stored = (inbox) => inbox.sql('select * from webhook_inbox.unverified order by position');
export const storedCount = async (inbox) =>
  (await inbox.sql('select count(*)::int from webhook_inbox.unverified'))[0].count;
export const untilStored = (inbox, count) => eventually(async () => (await storedCount(inbox)) === count, 50_000);
export const dropped = async (inbox) =>
  (await inbox.sql(`select unverified_dropped::int as n from webhook_inbox.sources where name = 'portal'`))[0]?.n;
