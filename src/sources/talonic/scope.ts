// Talonic lists the extractions of the whole workspace. A webhook configuration with a `source_connection_id` gets only
// those of one source connection, and catch-up must not make events that Talonic would never have sent.
import { UserError } from '../../runtime/user-error.js';
import type { TalonicApi, WebhookConfiguration } from './api.js';
import { TalonicError } from './api-error.js';

/** The ids of Talonic source connections, or `'all'` for the whole workspace. */
export type Scope = readonly string[] | 'all';

const HOW_TO_CHOOSE =
  "Say which extractions to catch up, in the source's module: talonic({ sourceConnectionIds: ['<id>'] }), " +
  "or talonic({ sourceConnectionIds: 'all' }).";

/** The items that pass the test, or every item if none does. */
function preferring<Item>(items: Item[], test: (item: Item) => boolean): Item[] {
  return items.some(test) ? items.filter(test) : items;
}

function scopeOf(configurations: WebhookConfiguration[]): Scope {
  const ids = configurations.map(({ source_connection_id }) => source_connection_id);
  return ids.length > 0 && ids.every((id): id is string => Boolean(id)) ? [...new Set(ids)].sort() : 'all';
}

function readConfigurations(api: TalonicApi, signal: AbortSignal): Promise<WebhookConfiguration[]> {
  return api.listWebhooks(signal).catch((error) => {
    if (!(error instanceof TalonicError) || error.status !== 403) throw error;
    throw new UserError(`Cannot read Talonic's webhook configurations. ${error.message} ${HOW_TO_CHOOSE}`);
  });
}

/** The scope of the configurations that send `event` to the source named `source`. */
export async function findScope(api: TalonicApi, source: string, event: string, signal: AbortSignal): Promise<Scope> {
  const all = await readConfigurations(api, signal);
  const subscribed = all.filter(({ events }) => !events || events.includes(event));
  // A proxy may change the path, and an operator may pause the configuration during an outage. So neither test is strict.
  const ownPath = new RegExp(`/webhooks/${source}([/?]|$)`, 'i');
  const own = preferring(
    preferring(subscribed, ({ url }) => ownPath.test(url)),
    ({ is_active }) => is_active !== false,
  );
  const hostOf = ({ url }: WebhookConfiguration) => URL.parse(url)?.host;
  const scopes = own.map((one) => scopeOf(own.filter((other) => hostOf(other) === hostOf(one))));
  if (new Set(scopes.map(String)).size <= 1) return scopes[0] ?? 'all';
  const hosts = [...new Set(own.map(hostOf))].join(' and ');
  throw new UserError(
    `Talonic sends different source connections to ${hosts}, and either may be this inbox. ${HOW_TO_CHOOSE}`,
  );
}
