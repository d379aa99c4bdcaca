import { randomUUID } from 'node:crypto';

/** Documented fields with made-up values. Where Talonic documents none, `data` is empty. */
export function talonicSample(name: string): object {
  const id = randomUUID();
  const timestamp = new Date().toISOString();
  const document = { document_id: `doc_${id}`, filename: 'invoice-1042.pdf' };
  const error = { code: 'synthetic_failure', message: 'A made-up failure.' };
  const invoice = { vendor_name: 'Example Supplies', invoice_number: '1042', total_amount: 1280.5, currency: 'EUR' };
  const data = new Map<string, object>([
    ['extraction.complete', { ...document, extraction_id: `ext_${id}`, field_count: 4, confidence_overall: 0.97 }],
    ['extraction.failed', { document_id: document.document_id, error }],
    ['process.failed', { error }],
    ['run.completed', { run_id: `run_${id}`, status: 'completed', records: [{ ...document, data: invoice }] }],
    ['run.failed', { error }],
    ['run.cancelled', { run_id: `run_${id}`, reason: 'A made-up reason.', cancelled_at: timestamp }],
    ['app.action.execute', { idempotency_key: id }],
  ]);
  return { synthetic: true, event: name, delivery_id: `dlv_${id}`, timestamp, data: data.get(name) ?? {} };
}
