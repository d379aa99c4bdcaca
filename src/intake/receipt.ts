// How `send` learns the ids of what it posted. A real sender does not ask, so its answers stay the same for every event.
import type { Headers } from '../sources/signature.js';
import type { Receipt } from '../store/events/deliveries.js';
import type { Answer } from './answers.js';

/** A request with this header asks for its receipt. The answer then has the receipt, as JSON, in the same header. */
export const RECEIPT_HEADER = 'webhook-inbox-receipt';

/** For the answer to a delivery that is verified and stored. */
export function withReceipt(answer: Answer, receipt: Receipt, request: Headers): Answer {
  if (!request[RECEIPT_HEADER]) return answer;
  return { ...answer, headers: { ...answer.headers, [RECEIPT_HEADER]: JSON.stringify(receipt) } };
}
