// One scenario for each kind of workflow, written to meet as many invariants as it can. A short random run has too few
// scenarios to be sure of that.
import { LONG_DELAY_MS, SHORT_DELAY_MS } from './handlers.js';

export const FEATURES = {
  timers: {
    roles: ['debounce', 'snooze', 'ring'],
    steps: [
      { do: 'deliver', document: 'd1' },
      { do: 'deliver', document: 'd6', replica: 1 },
      { do: 'deliver', document: 'd5' },
      { do: 'cancel', role: 'ring' },
      { do: 'move a timer on both', account: 'A', delayMs: LONG_DELAY_MS },
      { do: 'replay', state: 'cancelled' },
      { do: 'replay done', state: 'done', role: 'debounce' },
      { do: 'replay done', state: 'done', role: 'snooze' },
      { do: 'move a timer', account: 'A', delayMs: SHORT_DELAY_MS, via: 'rollback' },
      { do: 'deliver', document: 'd4' },
      { do: 'move a timer', account: 'B', delayMs: SHORT_DELAY_MS, via: 'api' },
    ],
  },
  cron: {
    roles: ['clock', 'chime', 'watch'],
    steps: [
      { do: 'gate', role: 'clock', mood: 'wait before writing' },
      { do: 'pause', role: 'chime' },
      { do: 'wait' },
      { do: 'wait' },
      { do: 'wait' },
      { do: 'answer', role: 'clock', mood: 'fail' },
      { do: 'wait' },
    ],
  },
  joins: {
    roles: ['file', 'close'],
    steps: [
      { do: 'deliver', document: 'd2' },
      { do: 'emit a part', customer: 'cust_cy', account: 'A', place: 0, via: 'rollback' },
      { do: 'answer', role: 'close', mood: 'die' },
      { do: 'emit two parts at once', customer: 'cust_cy', account: 'B' },
      { do: 'erase', containing: 'cust_ann', force: true },
      { do: 'emit a part', customer: 'cust_cy', account: 'A', place: 0, via: 'api' },
      { do: 'replay done', state: 'done', role: 'file' },
      { do: 'deliver', document: 'd8' },
      { do: 'erase', containing: 'cust_bob', force: true },
      { do: 'emit a part', customer: 'cust_cy', account: 'A', place: 0, via: 'commit' },
    ],
  },
  partitions: {
    roles: ['share', 'meter'],
    steps: [
      { do: 'gate', role: 'share', mood: 'wait before writing' },
      { do: 'flood', account: 'A' },
      { do: 'cancel', role: 'share', state: 'running' },
      { do: 'flood', account: 'B' },
    ],
  },
};
