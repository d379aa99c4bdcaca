import * as z from 'zod';
import { isInexact } from '../numbers.js';

const text = z.string().nullish();
// A number with more digits than JavaScript keeps comes as a string. That is no reason to hold a document.
const number = z
  .union([z.number(), z.string().refine(isInexact) as unknown as z.ZodNumber], 'Invalid input: expected number')
  .nullish();
const unknown = z.unknown().optional();

export const envelope = z.looseObject({
  /** The event's name, such as `run.completed`. */
  event: z.string().min(1),
  /** The same for every retry of a delivery. It is the dedupe key. */
  delivery_id: text,
  timestamp: z.string(),
  /** True for an event that `catch-up` made from Talonic's list. */
  caught_up: z.boolean().optional(),
  /** The fields of this type of event. */
  data: z.looseObject({}),
});

const withData = <Shape extends z.ZodRawShape>(shape: Shape) => envelope.extend({ data: z.looseObject(shape) });

const error = z.looseObject({ code: text, message: text });

export const anyRecord = z.looseObject({});

/** `data` checks the values of each row. */
export const runCompleted = <Data extends z.ZodType>(data: Data) =>
  withData({
    records: z.array(z.looseObject({ document_id: text, filename: text, data, metadata: unknown, batch_id: text })),
    pipeline_id: text,
    schema_id: text,
    status: text,
    run_id: text,
  });

export const events = {
  'extraction.complete': withData({
    document_id: z.string(),
    extraction_id: z.string(),
    filename: text,
    field_count: number,
    confidence_overall: number,
    schema_id: text,
    status: text,
    confidence: unknown,
  }),
  'extraction.failed': withData({ error: error.nullish(), document_id: text }),
  'extraction.started': envelope,
  'document.uploaded': envelope,
  'document.processing': envelope,
  'document.classified': envelope,
  'job.created': envelope,
  'job.started': envelope,
  'job.phase_complete': envelope,
  'job.complete': envelope,
  'job.failed': envelope,
  'review.approved': envelope,
  'delivery.sent': envelope,
  'delivery.failed': envelope,
  'process.completed': envelope,
  'process.failed': withData({ error: error.extend({ step: unknown, error_code: text }).nullish() }),
  'run.completed': runCompleted(anyRecord),
  'run.failed': withData({ error: unknown }),
  'run.cancelled': withData({ reason: text, cancelled_at: text, run_id: text }),
  'app.run.completed': envelope,
  'app.run.failed': envelope,
  'app.exception.raised': envelope,
  'app.version.activated': envelope,
  'app.review.raised': envelope,
  'app.review.resolved': envelope,
  'app.action.execute': envelope,
};
