const isEnum = (type: unknown): type is Record<string, unknown> => typeof type === 'object' && type !== null;

function asTypeScriptWould(type: unknown): unknown {
  if (Array.isArray(type)) return type.map(asTypeScriptWould);
  if (!isEnum(type)) return type;
  // An enum also maps each of its numbers back to a name.
  const members = Object.entries(type).filter(([name]) => Number.isNaN(Number(name)));
  if (members.every(([, value]) => typeof value === 'number')) return Number;
  return members.every(([, value]) => typeof value === 'string') ? String : Object;
}

/**
 * What compiled code calls for `emitDecoratorMetadata`. The compiler sees one file, so it passes an imported enum
 * itself, where tsc gives `String` or `Number`, which is what an ORM can make a column of.
 */
export default function decorateMetadata(key: string, type: unknown): unknown {
  return (Reflect as { metadata?(key: string, value: unknown): unknown }).metadata?.(key, asTypeScriptWould(type));
}
