import type { Settings } from '../../config.js';
import { RECEIPT_HEADER } from '../../intake/receipt.js';
import { localUrl } from '../../runtime/listen.js';
import { messageOf, throwIfAny, UserError } from '../../runtime/user-error.js';
import { type SignOptions, signedRequest, sourceOf } from '../../sources/compose.js';
import type { SourceRegistry } from '../../sources/registry.js';
import { publicUrlOf } from '../../sources/verifier.js';
import type { Receipt } from '../../store/events/deliveries.js';
import { findKeys } from '../project/secrets.js';
import { request } from './request.js';

export interface Answered {
  status: number;
  text: string;
  /** `accepted`, `duplicate` or `held`, if the delivery was kept. */
  outcome: string | undefined;
  /** Absent if the delivery was refused, or if a proxy dropped the header that has the receipt. */
  receipt: Receipt | undefined;
}

export type Post = (
  type: string,
  body: Buffer<ArrayBuffer>,
  options: Pick<SignOptions, 'headers' | 'isReal'>,
) => Promise<Answered>;

/** Returns the function that signs a body with this project's keys, as its sender would, and posts it. */
export function createSender(settings: Settings, registry: SourceRegistry, givenUrl: string | undefined): Post {
  const { keys, urlTokens, problems } = findKeys(settings, registry);
  const base = givenUrl ?? localUrl(settings.host, settings.port, Boolean(settings.tlsCertFile));
  if (!/^https?:\/\//i.test(base) || !URL.canParse(base))
    throw new UserError('--url must be like https://hooks.example.com.');

  return async (type, body, options) => {
    const { name, source } = sourceOf(registry, type);
    const signingKey = keys.find((found) => found.source === name)?.key;
    const key = signingKey ?? urlTokens.get(name)?.[0];
    throwIfAny(
      problems.filter((problem) => problem.startsWith(source.secretEnv)),
      'There is no key to sign with',
    );
    if (!key) {
      const otherWay = settings.databaseUrl ? '' : ', or start the service in this folder so that it makes one';
      throw new UserError(`There is no key to sign with. Set ${source.secretEnv}${otherWay}.`);
    }

    const url = base.includes('/webhooks/') ? base : `${base.replace(/\/$/, '')}/webhooks/${name}`;
    const { pathname, search } = new URL(url);
    const { headers, urlSuffix } = signedRequest(source, key, body, {
      ...options,
      url: settings.publicUrl ? publicUrlOf(settings.publicUrl, pathname + search) : url,
      event: type.slice(name.length + 1),
      asToken: !signingKey,
    });
    const target = url.endsWith(urlSuffix) ? url : url + urlSuffix;
    const init = { method: 'POST', headers: { ...headers, [RECEIPT_HEADER]: '1' }, body };
    const response = await request(target, init, '--url').catch((error) => {
      throw new UserError(messageOf(error).replaceAll(`/${key}`, '/<token>'));
    });
    const text = await response.text();
    const outcome = response.headers.get('webhook-inbox-status') ?? /^\{"status":"(\w+)"/.exec(text)?.[1];
    const receipt = JSON.parse(response.headers.get(RECEIPT_HEADER) ?? 'null') ?? undefined;
    return { status: response.status, text, outcome: response.ok ? outcome : undefined, receipt };
  };
}
