/** One or two words for an event that has no body. A timer loses its body when it is replaced or called off. */
export function describeErased(erasedBy: string): string {
  if (erasedBy === 'schedule') return 'replaced';
  return erasedBy === 'unschedule' ? 'called off' : 'erased';
}
