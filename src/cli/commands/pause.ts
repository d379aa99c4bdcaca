import { AdminClient } from '../client/admin-client.js';
import { type OutputOptions, printResult } from '../output.js';

export async function setPaused(name: string, paused: boolean, options: OutputOptions): Promise<void> {
  const result = await new AdminClient().post(`/handlers/${encodeURIComponent(name)}/${paused ? 'pause' : 'resume'}`);
  printResult(options, result, paused ? `Paused ${name}. Its jobs wait until you resume it.` : `Resumed ${name}.`);
}
