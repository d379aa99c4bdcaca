import pino from 'pino';

/** Every line of an attempt has these fields, and the page around the log already shows what they say. */
const REPEATED = ['pid', 'hostname', 'handler', 'eventId', 'attempt'];

function formatLine(line: string): string {
  try {
    const { time, level, msg = '', ...fields } = JSON.parse(line);
    const label = pino.levels.labels[level];
    if (!label || typeof time !== 'number' || typeof msg !== 'string') return line;
    for (const name of REPEATED) delete fields[name];
    const rest = Object.keys(fields).length > 0 ? JSON.stringify(fields) : '';
    return [new Date(time).toISOString().slice(11), label.toUpperCase(), msg, rest].filter(Boolean).join(' ');
  } catch {
    return line;
  }
}

/** A failed attempt's log, for people. A line that was cut, or that an app's own logger shaped, stays as it is. */
export const formatLog = (log: string): string[] => log.trimEnd().split('\n').map(formatLine);
