import { plural } from '../../admin/format.js';
import { type BulkOptions, runBulk } from '../client/bulk.js';

export function erase(id: string | undefined, options: BulkOptions): Promise<void> {
  const describe = (count: number) => `${plural(count, 'stored body', 'stored bodies')} for good`;
  return runBulk({ path: '/erase', verb: 'erase', past: 'Erased', describe }, id, options);
}
