import { expect, onTestFinished, test } from 'vitest';
import { talonic } from 'webhook-inbox';
import { startStatementProxy } from './model/proxy.js';
import { recorder, startInbox } from './support/inbox.js';
import { KEYS } from './support/sender.js';
import { migratedStorage, ON_POSTGRES } from './support/storage.js';
import { sleep } from './support/wait.js';

const SECONDS = 6;

test.runIf(ON_POSTGRES)(
  'an idle process makes at most five transactions a second, however many sources it has',
  async () => {
    let transactions = 0;
    const proxy = await startStatementProxy((await migratedStorage()).databaseUrl, ({ inTransaction }) => {
      if (!inTransaction) transactions++;
    });
    onTestFinished(proxy.close);
    const names = Array.from({ length: 30 }, (_, n) => `account${n}`);
    const forEach = (make) => Object.fromEntries(names.map((name) => [name, make(name)]));
    await startInbox({
      storage: { databaseUrl: proxy.url },
      sources: forEach((name) => ({ ...talonic({ secretEnv: name.toUpperCase() }), quietMs: 3_600_000 })),
      keys: forEach(() => KEYS.talonic),
      handlers: forEach(() => recorder()),
    });
    // Every loop makes its first pass at the start.
    await sleep(1_500);

    const [before, startedAt] = [transactions, performance.now()];
    await sleep(SECONDS * 1000);
    const perSecond = (transactions - before) / ((performance.now() - startedAt) / 1000);
    expect(perSecond).toBeGreaterThan(1);
    expect(perSecond).toBeLessThanOrEqual(5);
  },
);
