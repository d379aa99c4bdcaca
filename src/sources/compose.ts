import { suggest, UserError } from '../runtime/user-error.js';
import type { Source } from './define.js';
import { listedTypes, type SourceRegistry } from './registry.js';
import { hmacOf } from './signature.js';

/** Takes `source` or `source:event`. */
export function sourceOf(registry: SourceRegistry, type: string): { name: string; source: Source } {
  const [name = ''] = type.split(':');
  const source = registry.get(name);
  if (source) return { name, source };
  throw new UserError(`There is no source "${name}".${suggest(type, [...registry.keys(), ...listedTypes(registry)])}`);
}

export function sampleOf(registry: SourceRegistry, type: string): object {
  const { name, source } = sourceOf(registry, type);
  const event = type.slice(name.length + 1);
  if (!Object.hasOwn(source.events, event)) {
    const listed = listedTypes(new Map([[name, source]]));
    throw new UserError(
      `There is no sample of "${type}".${suggest(type, listed)} The types are: ${listed.join(', ')}.`,
    );
  }
  const sample = source.sample?.(event);
  if (!sample) throw new UserError(`The source "${name}" has no sample of "${event}". Give a body of your own.`);
  return sample;
}

/** The headers that the sender would put on this body. */
export function signedHeaders({ signature }: Source, key: string, body: Buffer): Record<string, string> {
  if (!signature.write) throw new UserError('This source cannot sign: give its signature a write() function.');
  return { 'content-type': 'application/json', ...signature.write((prefix) => hmacOf(key, body, prefix)) };
}
