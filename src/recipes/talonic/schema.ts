import * as z from 'zod';
import { tidy } from '../../runtime/pasted-text.js';
import { UserError } from '../../runtime/user-error.js';
import { isSchema } from '../../sources/issue-limit.js';

const lacksRequired = z.looseObject({ properties: z.looseObject({}), required: z.null().optional() });

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new UserError(
      `The schema of retryExtraction is text that is not JSON. Pass an object, such as { total_amount: 'number' }. ` +
        'The id of a saved schema goes in "schemaId".',
    );
  }
}

/**
 * The text to send as an extraction's `schema`. For a JSON Schema with no `required` list, Talonic charges and returns
 * null for every field. So every property is listed there, as Talonic's own SDKs do.
 */
export function schemaText(schema: object | string | undefined): string | undefined {
  if (isSchema(schema)) throw new UserError('The schema of retryExtraction must be JSON. Pass z.toJSONSchema(schema).');
  const text = typeof schema === 'string' ? tidy(schema) : schema && JSON.stringify(schema);
  if (!text) return undefined;
  const value = parsed(text);
  return z.validate(lacksRequired, value)
    ? JSON.stringify({ ...value, required: Object.keys(value.properties) })
    : text;
}
