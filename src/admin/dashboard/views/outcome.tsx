import { printable } from '../../../telemetry/printable.js';
import { formatCount } from '../../format.js';
import { type Asked, bulkDetails } from '../../format-verbs.js';
import type { Outcome, Verb } from '../../outcome.js';
import { EventLink, HeldLink } from './parts.js';

/** What an action would do or has done, beside its count. */
export interface Details {
  lines: string[];
  /** The rows that match, but stay as they are. */
  left?: Pick<Outcome, 'left' | 'leftCount'> & { areHeld: boolean };
}

export const detailsOf = (outcome: Outcome, verb: Verb, asked: Asked): Details => ({
  lines: bulkDetails({ ...outcome, left: [], leftCount: 0 }, verb, asked),
  left: { left: outcome.left, leftCount: outcome.leftCount, areHeld: verb === 'release' },
});

function Left({ left, leftCount, areHeld }: NonNullable<Details['left']>) {
  const RecordLink = areHeld ? HeldLink : EventLink;
  const reasons = [...new Set(left.map(({ why }) => why))];
  return (
    <section class="warning left" aria-label="Left out">
      <strong>
        Left out: {formatCount(leftCount)}
        {leftCount > left.length && `, of which these are ${left.length}`}
      </strong>
      <div class="reasons">
        {reasons.map((reason) => (
          <div>
            <p>{printable(reason)}</p>
            <div class="line">{left.map(({ id, why }) => why === reason && <RecordLink id={id} />)}</div>
          </div>
        ))}
      </div>
    </section>
  );
}

export function OutcomeDetails({ lines, left }: Details) {
  return (
    <>
      {lines.length > 0 && (
        <ul>
          {lines.map((line) => (
            <li>{printable(line)}</li>
          ))}
        </ul>
      )}
      {left && left.leftCount > 0 && <Left {...left} />}
    </>
  );
}
