import { PermanentError } from 'webhook-inbox';
import { startInbox } from '../support/inbox.js';
import { talonicBody } from '../support/sender.js';

export const invoiceRow = (n) => ({
  document_id: `doc_${n}`,
  filename: `scan-${n}.pdf`,
  data: { vendor: 'Acme', invoice_number: `INV-${n}`, total: 1_000 - n },
});

/** Ways in which a handler may emit a row. Only the first names the row's document. */
export const EMITS = {
  'its document id': ({ document_id }) => [{ document_id }, `row-${document_id.slice(4)}`],
  'a key made of its values': ({ data }) => [{ total: data.total }, `${data.vendor}/${data.invoice_number}`],
  'only its position': (_, eventId, position) => [{}, `${eventId}/${position}`],
};

/** Receives a run of invoices, numbered from 0. Each is emitted and then posted, and posting the one at `failing` fails. */
export async function startRun(count, failing, emitOf = EMITS['a key made of its values'], more = {}) {
  const keys = [];
  const handlers = {
    split: {
      on: 'talonic:run.completed',
      handle({ id, payload }, { emit }) {
        for (const [position, row] of payload.data.records.entries()) {
          const [emitted, key] = emitOf(row, id, position);
          keys.push(key);
          emit('app:invoice.read', { ...emitted, fails: position === failing }, { key });
        }
        emit('app:run.saved', {}, { key: id });
      },
    },
    post: {
      on: 'app:invoice.read',
      handle({ payload }, { emit }) {
        if (payload.fails) throw new PermanentError('ERP said no:\nunknown vendor');
        emit('app:invoice.posted', {});
      },
    },
    ...more,
  };
  const inbox = await startInbox({ handlers, logLevel: 'silent' });
  const records = Array.from({ length: count }, (_, n) => invoiceRow(n));
  await inbox.post('talonic', talonicBody('run.completed', { run_id: 'run_1', status: 'partial', records }));
  await inbox.settled(30_000);
  const [{ id: runId }] = await inbox.api.items('/events?source=talonic');
  return {
    ...inbox,
    runId,
    keys,
    timeline: async (text) => (await inbox.api(`/find?${new URLSearchParams({ text })}`)).body,
  };
}
