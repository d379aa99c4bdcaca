/** What the handlers do, by the name of the work. Those named "slow" are not waited for. */
const HANDLERS = {
  three: ['first', 'second', 'third'],
  beside: ['first', 'slow'],
  limited: ['first', 'slow'],
  fanout: ['first', 'rows'],
  flow: ['first', 'next'],
};

export const ROWS_PER_RUN = 50;

export const writesRows = (work) => ['insert', 'pool', 'batch', 'fanout', 'flow'].includes(work);
export const handlersOf = (work) => HANDLERS[work] ?? ['first'];
export const callsPerEvent = (work) =>
  work === 'fanout' ? 1 + ROWS_PER_RUN : handlersOf(work).filter((name) => name !== 'slow').length;
