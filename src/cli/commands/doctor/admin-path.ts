import { messageOf } from '../../../runtime/user-error.js';
import { request } from '../../client/request.js';
import { type Finding, ok, warning } from './finding.js';

/**
 * Checks that the admin API answers at `url`. No token is sent, because the address may be mistyped.
 * A failure is only a warning: a proxy may keep strangers from the dashboard on purpose.
 */
export async function checkAdminPath(url: string): Promise<Finding> {
  try {
    const response = await request(`${url}/api/status`, {}, '--url');
    const answer = (await response.json().catch(() => null)) as { error?: { code?: string } } | null;
    if (answer?.error?.code === 'unauthorized')
      return ok(`Dashboard: it is at ${url}, and asks for a token.\nFor the commands, set ADMIN_URL=${url}`);
    return warning(
      `Dashboard: ${url} answered ${response.status}, and not as the inbox's dashboard does.\nGive the service the same ADMIN_PATH, and have the proxy pass that path on unchanged.`,
    );
  } catch (error) {
    return warning(`Dashboard: ${messageOf(error)}`);
  }
}
