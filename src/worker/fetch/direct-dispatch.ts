import type { Valid } from '../../sources/interpret.js';
import type { ClaimOffer, Commit, Delivery } from '../../store/events/deliveries.js';
import { NO_HISTORY } from '../../store/jobs/queue.js';
import { type Job, toJob } from '../job.js';
import type { Producer } from './producer.js';

interface DirectDispatch {
  offers: ClaimOffer[];
  /** Must be called, without a commit if it failed. */
  settle(commit?: Commit): void;
}

/** Lets the process that stores a batch of events run its jobs without claiming and reading them back. */
export function prepareDirectDispatch(
  producers: Producer[],
  deliveries: Delivery[],
  onSystemEvents: () => void,
): DirectDispatch {
  const reservations = producers.flatMap((producer) => producer.reserve(deliveries) ?? []);

  function settle(commit?: Commit): void {
    const taken = new Set<number>();
    const jobOf = ({ handler, claim }: ClaimOffer, n: number): Job => {
      const { source, body: bytes, parsed, trace, emitted } = deliveries[n - 1] as Delivery;
      const { type, dedupeKey, payload, headers } = parsed as Valid;
      const id = commit?.receipts[n - 1]?.eventId as string;
      // No handler may see another handler's changes. So the first job gets intake's payload, and other jobs parse a
      // copy.
      const first = !taken.has(n);
      taken.add(n);
      const body = first ? bytes : Buffer.from(bytes);
      const event = {
        id,
        source,
        type,
        dedupeKey,
        body,
        headers,
        parentId: emitted?.parentId,
        depth: emitted?.depth ?? 0,
        trace,
        unreadable: undefined,
      };
      return toJob(handler, claim, event, NO_HISTORY, first ? payload : undefined);
    };
    // Every copy is made before any handler starts.
    const claimed = reservations.map(({ offer }) => {
      const made = commit?.jobs.find(({ handler }) => handler === offer.handler);
      return made?.claimed.map((n) => jobOf(offer, n)) ?? [];
    });
    for (const [index, reservation] of reservations.entries()) reservation.fill(claimed[index] as Job[]);
    for (const { handler, waiting } of commit?.jobs ?? []) {
      if (waiting) producers.find((producer) => producer.handler.id === handler)?.wake();
    }
    if (commit?.madeSystemEvents) onSystemEvents();
  }

  return { offers: reservations.map(({ offer }) => offer), settle };
}
