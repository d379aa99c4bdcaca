import { performance } from 'node:perf_hooks';
import type { Sql } from '../../store/db/database.js';
import { findLeasesOf } from '../../store/jobs/leases.js';
import type { Completer } from '../execute/completer.js';
import { outcomeOfRequeue } from '../outcomes.js';

/**
 * The claims of statements that failed in this process. If only the answer was lost, the database has given this process
 * jobs that it knows nothing of. Left alone, their leases would run out, and that would count as an attempt.
 */
export class UnansweredClaims {
  readonly #claims = new Map<string, { failedAt: number; suspect: boolean }>();
  readonly #leaseMs: number;

  constructor(leaseSeconds: number) {
    this.#leaseMs = leaseSeconds * 1000;
  }

  add(claim: string, suspect = false): void {
    this.#claims.set(claim, { failedAt: performance.now(), suspect });
  }

  /** A statement can commit after its caller has given up. So each claim is looked for during a whole lease. */
  async requeue(sql: Sql, completer: Completer): Promise<void> {
    const claims = new Map(this.#claims);
    if (claims.size === 0) return;
    const expiredBefore = performance.now() - this.#leaseMs;
    for (const [claim, { failedAt }] of claims) if (failedAt < expiredBefore) this.#claims.delete(claim);
    const leases = await findLeasesOf(sql, [...claims.keys()]);
    await Promise.all(
      leases.map((lease) =>
        completer.record({ ...lease, outcome: outcomeOfRequeue(lease, claims.get(lease.claim)?.suspect ?? false) }),
      ),
    );
  }
}
