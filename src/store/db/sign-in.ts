import { UserError } from '../../runtime/user-error.js';
import type { UrlParameters } from './url.js';

/** A way for the server to check the client, by libpq's name. SCRAM with channel binding counts as a way of its own. */
export type SignIn = 'none' | 'password' | 'md5' | 'scram-sha-256' | 'scram-sha-256-plus';

const SUPPORTED: SignIn[] = ['none', 'password', 'md5', 'scram-sha-256', 'scram-sha-256-plus'];
const METHODS = ['none', 'password', 'md5', 'scram-sha-256', 'gss', 'sspi', 'oauth'];

/** The ways to sign in that `require_auth` and `channel_binding` allow. Nothing, if the URL allows every way. */
export function allowedSignIns({ require_auth, channel_binding }: UrlParameters): SignIn[] | undefined {
  const ways: SignIn[] = channel_binding === 'require' ? ['scram-sha-256-plus'] : SUPPORTED;
  if (!require_auth) return ways === SUPPORTED ? undefined : ways;
  const excludes = require_auth.startsWith('!');
  const listed = require_auth.split(',').map((name) => (excludes ? /^!(.*)/.exec(name)?.[1] : name));
  if (!listed.every((name) => METHODS.includes(name ?? ''))) {
    throw new UserError(
      `The require_auth of DATABASE_URL must list some of ${METHODS.join(', ')}. To exclude them, put ! before each.`,
    );
  }
  return ways.filter((way) => listed.includes(way.replace('-plus', '')) !== excludes);
}
