import { plural } from '../../admin/format.js';
import { type BulkOptions, runBulk } from '../client/bulk.js';

export function replay(id: string | undefined, options: BulkOptions): Promise<void> {
  const describe = (count: number) => plural(count, `${options.state ?? 'dead'} job`);
  return runBulk({ path: '/replay', verb: 'replay', past: 'Replayed', describe }, id, options);
}
