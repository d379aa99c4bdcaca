// The promises of encryption and of a viewer's access.
import { hash } from 'node:crypto';
import { answersHolding } from '../admin/access/everything.js';
import { FILE_NAME, SECRET } from './documents.js';
import { groupBy, isDisturbed } from './history.js';

const ANOTHER_KEY_IS_IN_USE = 'A running process still encrypts with the key';
// The portal's schema quotes no value in its issues, so the issue of an invalid delivery stands for those that do.
const ISSUE = 'received number';

/** Some columns hold only this much of a hash, as a UUID. */
const startOfHash = (text) => hash('sha256', text).slice(0, 32);

export const PRIVACY_INVARIANTS = {
  '9: once all rows are encrypted, no table and no dump quotes a payload': {
    evenIfUnfinished: true,
    *check({ scans }) {
      for (const marker of [SECRET, ISSUE, FILE_NAME])
        for (const { path } of answersHolding(scans, marker)) yield `${marker} is in ${path}.`;
    },
  },

  '9: once all rows are encrypted, no table and no dump has the plain hash of a body or a message': {
    evenIfUnfinished: true,
    *check({ scans, deliveries, calls }) {
      const hashes = new Map([
        ...deliveries.map(({ document, edition, body }) => [startOfHash(body), `the ${edition} ${document}`]),
        ...calls.filter(({ error }) => error?.includes(SECRET)).map(({ error }) => [startOfHash(error), `"${error}"`]),
      ]);
      for (const { path, text } of scans) {
        const digits = text.replaceAll('-', '');
        for (const [hex, name] of hashes) if (digits.includes(hex)) yield `The hash of ${name} is in ${path}.`;
      }
    },
  },

  '9: a viewer gets nothing that quotes a payload': {
    *check({ shownToViewer }) {
      if (!shownToViewer) return;
      for (const marker of [SECRET, ISSUE])
        for (const { path } of answersHolding(shownToViewer, marker)) yield `${marker} is in ${path}.`;
      // A viewer who is refused everything would pass the test above.
      for (const wanted of ['/events', '/api/events'])
        if (!shownToViewer.some(({ path, status }) => path === wanted && status === 200))
          yield `A viewer cannot get ${wanted}.`;
    },
  },

  '2: the same bytes are stored once, whichever encryption keys their copies meet': {
    *check(run, { events, held }) {
      // A fault can put two copies in progress together, and replicas with different keys may then each hold one.
      if (isDisturbed(run)) return;
      const stored = [...events, ...held].filter(({ source, body }) => source === 'portal' && body !== undefined);
      for (const same of groupBy(stored, ({ body }) => body).values())
        if (same.length > 1) yield `${same.map(({ id }) => id).join(' and ')} have the same body.`;
    },
  },

  '8: no deploy of a key makes a row unreadable': {
    *check({ logs }, { shown }) {
      for (const text of [...logs, ...shown.map(({ text }) => text)])
        if (/cannot be decrypted|which this process lacks/.test(text)) yield text;
    },
  },

  '8: encrypt finishes if every replica encrypts with its key': {
    evenIfUnfinished: true,
    *check({ encryptRuns, faults }) {
      for (const { result, wasKilled, hadCommonKey } of encryptRuns) {
        if (!result || wasKilled || !hadCommonKey || result.code === 0) continue;
        // A replica that was killed counts as running until its lease ends.
        if (faults.length > 0 && result.output.includes(ANOTHER_KEY_IS_IN_USE)) continue;
        yield `encrypt ended with ${result.code}: ${result.output}`;
      }
    },
  },
};
