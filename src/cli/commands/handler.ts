import { plural } from '../../admin/format.js';
import type { Received } from '../../admin/sent.js';
import type { Forgotten, Pause } from '../../admin/wire/index.js';
import { AdminClient } from '../client/admin-client.js';
import { type ChangeOptions, confirm } from '../client/confirm.js';
import { printResult } from '../output.js';

interface Answers {
  pause: Received<typeof Pause>;
  resume: Received<typeof Pause>;
  forget: Received<typeof Forgotten>;
}

const post = <Action extends keyof Answers>(name: string, action: Action, body: object) =>
  new AdminClient().post<Answers[Action]>(`/handlers/${encodeURIComponent(name)}/${action}`, body);

export async function pause(name: string, options: ChangeOptions): Promise<void> {
  const result = await post(name, 'pause', { reason: options.reason });
  printResult(options, result, `Paused ${result.handler}. Its jobs wait until you resume it.`);
}

export async function resume(name: string, options: ChangeOptions): Promise<void> {
  const result = await post(name, 'resume', { reason: options.reason });
  printResult(options, result, `Resumed ${result.handler}.`);
}

export async function forget(name: string, options: ChangeOptions): Promise<void> {
  const { yes, dryRun, reason } = options;
  const jobsOf = ({ cancelled }: Answers['forget']) => plural(cancelled, 'job');
  if (dryRun || !yes) {
    const found = await post(name, 'forget', { dryRun: true });
    const plan = `forget ${found.handler}, and cancel ${jobsOf(found)}.`;
    if (dryRun) return printResult(options, { ...found, dryRun }, `This would ${plan}`);
    if (found.cancelled) await confirm(`This will ${plan}`);
  }
  const result = await post(name, 'forget', { reason });
  printResult(
    options,
    result,
    `Forgot ${result.handler}, and cancelled ${jobsOf(result)}. The events are still stored.`,
  );
}
