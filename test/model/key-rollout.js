// Which encryption keys each replica has, as an operator turns encryption on and rotates the key.
import { randomBytes } from 'node:crypto';

const newKey = () => randomBytes(32).toString('base64');

/** The deploys of the manual, in order. Each gives the replicas a current key and a previous key. */
function deploysOf([first, second, third]) {
  const rotation = (from, to) => [
    { current: from, previous: to },
    { current: to, previous: from },
    { current: to, needsEncrypt: true },
  ];
  return [{}, { previous: first }, { current: first }, ...rotation(first, second), ...rotation(second, third)];
}

export class KeyRollout {
  all = [newKey(), newKey(), newKey()];
  /** The key that all rows are known to be under. Rows that were written since may be under a newer key. */
  encryptedWith;
  #deploys = deploysOf(this.all);
  /** For each replica, the index of the deploy that it has. */
  #places;

  constructor(startsWithKey) {
    this.#places = startsWithKey ? [2, 2] : [0, 0];
    this.encryptedWith = this.common;
  }

  /** `{ current, previous }` */
  of(replica) {
    return this.#deploys[this.#places[replica]];
  }

  /** The key that both replicas encrypt with, if there is one. */
  get common() {
    return this.of(0).current === this.of(1).current ? this.of(0).current : undefined;
  }

  /** A deploy reaches both replicas before the next deploy begins. */
  canDeployTo(replica) {
    const place = this.#places[replica];
    const next = this.#deploys[place + 1];
    return next && place === Math.min(...this.#places) && (!next.needsEncrypt || this.encryptedWith === next.current);
  }

  deployTo(replica) {
    this.#places[replica]++;
  }
}
