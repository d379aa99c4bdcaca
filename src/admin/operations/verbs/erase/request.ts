import { escapeRegExp } from '../../../../runtime/escape-regexp.js';
import { badRequest } from '../../../problem.js';
import { filterRule } from '../../filter.js';
import { requireHeldFilter } from '../../held.js';
import type { BulkRequest } from '../verb.js';

/** Text in quotes stands for a whole value, so "42" is not in "ticket 14217". */
function mentions(reason: string, searched: string): boolean {
  const [, value] = /^"(.+)"$/s.exec(searched) ?? [];
  const literal = escapeRegExp((value ?? searched).normalize());
  const pattern = value ? `(?<![\\p{L}\\p{N}])${literal}(?![\\p{L}\\p{N}])` : literal;
  return new RegExp(pattern, 'iu').test(reason.normalize());
}

/** The audit keeps a reason for ever, so a reason must not keep the text that is being erased. */
function refuseRevealingReason({ reason, containing, message }: BulkRequest): void {
  if (reason && [containing, message].some((searched) => searched && mentions(reason, searched))) {
    const advice = 'Give a reason without that text, such as a ticket number.';
    throw badRequest(
      `The reason contains the text to erase, and the audit keeps reasons for ever. ${advice}`,
      'reason',
    );
  }
}

/** Throws a Problem if the request would erase something other than the operator means. */
export function checkErasure(request: BulkRequest): void {
  const filters = Object.entries(request)
    .filter(([name, value]) => name in filterRule.shape && name !== 'cursor' && value !== undefined)
    .map(([name]) => name);
  if (request.held) requireHeldFilter(request);
  if (request.unverified) {
    const other = request.held ? 'held' : filters.find((name) => !['source', 'since', 'until'].includes(name));
    if (other) throw badRequest('Nothing may read an unverified delivery. Filter only by source and time.', other);
  } else if (filters.length === 0)
    throw badRequest('Erasing needs a filter. To erase everything so far, use until: 0s.');
  refuseRevealingReason(request);
}
