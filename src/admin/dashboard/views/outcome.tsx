import type { VNode } from 'preact';
import { formatCount, plural } from '../../format.js';
import { type Asked, bulkDetails } from '../../format-verbs.js';
import type { Outcome, Verb } from '../../outcome.js';
import { EventLink, HeldLink, Lines } from './parts.js';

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

const SHOWN_AT_FIRST = 3;

/** A long list must not push the page's buttons out of sight. */
function FirstFew({ noun, children }: { noun: string; children: VNode[] }) {
  const rest = children.slice(SHOWN_AT_FIRST);
  return (
    <>
      <div class="line">{children.slice(0, SHOWN_AT_FIRST)}</div>
      {rest.length > 0 && (
        <details>
          <summary>{plural(rest.length, `more ${noun}`)}</summary>
          <div class="line">{rest}</div>
        </details>
      )}
    </>
  );
}

/** Rows that a guard holds back, or that cannot be changed. */
export type Hindered = Pick<NonNullable<Details['left']>, 'left' | 'areHeld'>;

/** Each reason once, with links to the rows that it applies to. */
export function Reasons({ left, areHeld }: Hindered) {
  const RecordLink = areHeld ? HeldLink : EventLink;
  return (
    <FirstFew noun="reason">
      {[...new Set(left.map(({ why }) => why))].map((reason) => (
        <div>
          <p>
            <Lines text={reason} />
          </p>
          <FirstFew noun="id">{left.flatMap(({ id, why }) => (why === reason ? <RecordLink id={id} /> : []))}</FirstFew>
        </div>
      ))}
    </FirstFew>
  );
}

function Left({ left, leftCount, areHeld }: NonNullable<Details['left']>) {
  return (
    <section class="warning left" aria-label="Left out">
      <strong>
        Left out: {formatCount(leftCount)}
        {leftCount > left.length && `, of which these are ${left.length}`}
      </strong>
      <Reasons left={left} areHeld={areHeld} />
    </section>
  );
}

export function OutcomeDetails({ lines, left }: Details) {
  return (
    <>
      {lines.length > 0 && (
        <ul>
          {lines.map((line) => (
            <li>
              <Lines text={line} />
            </li>
          ))}
        </ul>
      )}
      {left && left.leftCount > 0 && <Left {...left} />}
    </>
  );
}
