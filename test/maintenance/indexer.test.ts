import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { talonic } from 'webhook-inbox';
import { registryWith } from '../../src/sources/registry.ts';
import { takeHistory, takeQueued } from '../../src/store/events/backfill.ts';
import { indexStored } from '../../src/store/events/indexing.ts';
import { startInbox } from '../support/inbox.js';
import { KEYS, signatureFor, talonicBody } from '../support/sender.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

test.runIf(ON_POSTGRES)(
  "a process without a source's module leaves its deliveries for a process that has it",
  async () => {
    const options = { sources: { second: talonic({ secretEnv: 'SECOND' }) }, keys: { second: KEYS.talonic } };
    const receiver = await startInbox(options);
    const records = Array.from({ length: 20 }, (_, n) => ({ document_id: `doc_${n}`, filename: `${n}.pdf`, data: {} }));
    const body = talonicBody('run.completed', { run_id: 'run_1', records });
    await receiver.post('second', body, signatureFor('talonic', body));
    await receiver.stop();

    const pool = new pg.Pool({ connectionString: receiver.storage.databaseUrl }).on('error', () => {});
    pool.keyring = receiver.database.admin.keyring;
    onTestFinished(() => pool.end());
    await pool.query('delete from webhook_inbox.refs; delete from webhook_inbox.unindexed');
    await pool.query(`update webhook_inbox.backfill set before_id = webhook_inbox.id_at(now() + interval '1 s')`);
    expect(await indexStored(pool, registryWith(), takeHistory)).toBe(true);
    expect(await indexStored(pool, registryWith(), (sql, sources) => takeQueued(sql, false, sources))).toBe(false);

    const { api } = await startInbox({ ...options, storage: receiver.storage });
    await eventually(async () => (await api('/find?text=7.pdf')).body.items.length === 1);
  },
);
