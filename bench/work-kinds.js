export const handlersOf = (work) =>
  ({ three: ['first', 'second', 'third'], beside: ['first', 'slow'] })[work] ?? ['first'];
