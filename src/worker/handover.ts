import type { Valid } from '../sources/interpret.js';
import type { Commit, Delivery, Offer } from '../store/deliveries.js';
import type { Feeder } from './feeder.js';
import { type Job, toJob } from './job.js';

export interface Handover {
  offers: Offer[];
  /** Must be called, without a commit if it failed. */
  settle(commit?: Commit): void;
}

/** Lets the process that receives a batch run its jobs without claiming and reading them back. */
export function prepareHandover(
  feeders: Map<string, Feeder>,
  deliveries: Delivery[],
  onAnnounced: () => void,
): Handover {
  const reservations = [...feeders.values()].flatMap((feeder) => feeder.reserve(deliveries) ?? []);

  function settle(commit?: Commit): void {
    const taken = new Set<number>();
    const jobOf = ({ handler, claim }: Offer, n: number): Job => {
      const { source, body, meaning } = deliveries[n - 1] as Delivery;
      const { type, dedupeKey, payload } = meaning as Valid;
      const id = commit?.receipts[n - 1]?.eventId as string;
      // No handler may see another's changes: the first gets what intake has, and the rest parse a copy.
      const first = !taken.has(n);
      taken.add(n);
      const event = { id, source, type, dedupeKey, body: first ? body : Buffer.from(body) };
      const claimed = { handler, eventId: id, claim, event, attempts: 0, keyed: false, deferredSince: null };
      return toJob(claimed, first ? payload : undefined);
    };
    // Every copy is made before any handler starts.
    const lots = reservations.map(({ offer }) => {
      const made = commit?.jobs.find(({ handler }) => handler === offer.handler);
      return made?.claimed.map((n) => jobOf(offer, n)) ?? [];
    });
    for (const [index, reservation] of reservations.entries()) reservation.settle(lots[index] as Job[]);
    for (const { handler, waiting } of commit?.jobs ?? []) if (waiting) feeders.get(handler)?.wake();
    if (commit?.announced) onAnnounced();
  }

  return { offers: reservations.map(({ offer }) => offer), settle };
}
