import * as z from 'zod';
import { quoting } from '../marks.js';
import { id, text } from './fields.js';

/** The parts of a dry run's `Step` that can quote a payload. The answer of a real step is stored, so it quotes nothing. */
export const PreviewQuotes = z.object({
  errors: quoting(z.array(z.object({ error: text }))),
  left: z.array(z.union([z.object({ id, code: z.literal('invalid'), why: quoting(text) }), z.object({ code: text })])),
});
