import { messageOf, UserError } from '../../runtime/user-error.js';

const TIMEOUT_MS = 90_000;

/** `setting` is the one that says where the service is. */
export async function request(url: string, init: RequestInit, setting: string): Promise<Response> {
  try {
    return await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS), ...init, redirect: 'manual' });
  } catch (error) {
    const cause = messageOf((error as Error).cause ?? error);
    throw new UserError(
      `Cannot reach ${url.split('?')[0]}: ${cause}\nStart the service with "webhook-inbox serve", or correct ${setting}.`,
    );
  }
}
