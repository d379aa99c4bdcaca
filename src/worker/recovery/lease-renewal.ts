import { performance } from 'node:perf_hooks';
import { renewLeases } from '../../store/jobs/leases.js';
import type { WorkerDeps } from '../deps.js';
import type { Job } from '../job.js';

/** Returns one pass of renewing this process's leases and stopping the attempts that have lost theirs. */
export function leaseRenewal(
  leasedJobs: () => Job[],
  { database, leaseSeconds }: WorkerDeps,
  everyMs: number,
): () => Promise<void> {
  let renewedAt = performance.now();
  return async () => {
    const now = performance.now();
    // Most jobs end long before their lease needs a renewal.
    const jobs = leasedJobs().filter((job) => job.leasedSince < now - everyMs / 2);
    try {
      const lost = jobs.length > 0 ? await renewLeases(database.leases, jobs, leaseSeconds) : [];
      for (const job of lost) job.attempt?.lose(true);
      renewedAt = now;
    } catch (error) {
      // Another replica may still reach the database, and will take these jobs over.
      if (performance.now() - renewedAt > leaseSeconds * 1000) for (const job of jobs) job.attempt?.lose(false);
      throw error;
    }
  };
}
