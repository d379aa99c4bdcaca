import { printable } from '../../../telemetry/printable.js';
import { formatCount, plural } from '../../format.js';
import { escapeOf, revealInvisible, spell } from '../../readable-json.js';
import type { Difference } from '../difference.js';
import { type Passage, passagesOf } from '../passages.js';
import { Table } from './parts.js';

const MAX_CHANGED_LENGTH = 600;
const MAX_SAME_LENGTH = 100;

/** Cuts the middle out of a long text, and says how much is missing. */
function Shortened({ text, max }: { text: string; max: number }) {
  if (text.length <= max + 40) return <>{text}</>;
  return (
    <>
      {text.slice(0, max / 2).toWellFormed()}
      <span class="faint">{` … ${plural(text.length - max, 'character')} … `}</span>
      {text.slice(-max / 2).toWellFormed()}
    </>
  );
}

/** A changed space would show nothing, and an accent that is a character of its own looks like the composed letter. */
const revealChanged = (text: string) =>
  text
    .replace(/^\p{M}+|(?<=\p{sc=Latin})\p{M}+/gu, escapeOf)
    .replace(/^ +| +$| {2,}/g, (spaces) => '␣'.repeat(spaces.length));

function Value({ passages, side }: { passages: Passage[]; side: 'before' | 'after' }) {
  const Tag = side === 'before' ? 'del' : 'ins';
  if (!passages.some((passage) => passage.same || passage[side])) return <span class="faint">absent</span>;
  return (
    <Tag>
      {passages.map((passage) => (
        <>
          <Shortened text={passage.same} max={MAX_SAME_LENGTH} />
          {passage[side] && (
            <mark>
              <Shortened text={revealChanged(passage[side])} max={MAX_CHANGED_LENGTH} />
            </mark>
          )}
        </>
      ))}
    </Tag>
  );
}

const spelled = (value = '') => (value[0] === '"' ? spell(value) : revealInvisible(value));

export function Changes({ difference: { count, fields } }: { difference: Difference }) {
  if (count === 0)
    return (
      <p class="card">
        The values are the same. Only the white space between values, escapes or the order of keys differ.
      </p>
    );
  const rows = fields.flatMap(({ pattern, count, examples }) =>
    examples.map(({ path, before, after }, index) => ({
      path,
      passages: passagesOf(spelled(before), spelled(after)),
      more:
        count > examples.length &&
        index === examples.length - 1 &&
        `and ${formatCount(count - examples.length)} more at ${pattern}`,
    })),
  );
  const unlisted = count - fields.reduce((sum, field) => sum + field.count, 0);
  return (
    <>
      <h2>{plural(count, 'difference')}</h2>
      {unlisted > 0 && (
        <p class="warning">
          {formatCount(unlisted)} differences are in further fields, which are not listed. To see them, download both
          bodies.
        </p>
      )}
      <Table
        rows={rows}
        columns={{
          Path: ({ path, more }) => (
            <>
              <span class="id">{revealInvisible(path)}</span>
              {more && <small>{printable(more)}</small>}
            </>
          ),
          Original: ({ passages }) => <Value passages={passages} side="before" />,
          'Held copy': ({ passages }) => <Value passages={passages} side="after" />,
        }}
      />
    </>
  );
}
