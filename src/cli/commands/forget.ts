import { plural } from '../../admin/format.js';
import { AdminClient } from '../client/admin-client.js';
import { type OutputOptions, printResult } from '../output.js';

export async function forget(name: string, options: OutputOptions): Promise<void> {
  const result = await new AdminClient().post<{ cancelled: number }>(`/handlers/${encodeURIComponent(name)}/forget`);
  printResult(
    options,
    result,
    `Forgot ${name}, and cancelled ${plural(result.cancelled, 'job')}. The events are still stored.`,
  );
}
