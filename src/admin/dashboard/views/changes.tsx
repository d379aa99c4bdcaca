import { printable } from '../../../telemetry/printable.js';
import { formatCount, plural } from '../../format.js';
import type { Change, Difference } from '../difference.js';
import { Table } from './parts.js';

const MAX_VALUE_LENGTH = 600;

/** A long value is shown from shortly before its first difference from the `other` value. */
function Value({
  text,
  other = '',
  as: Tag,
}: {
  text: string | undefined;
  other?: string | undefined;
  as: 'del' | 'ins';
}) {
  if (text === undefined) return <span class="faint">absent</span>;
  let same = 0;
  while (same < text.length && text[same] === other[same]) same++;
  const start = text.length > MAX_VALUE_LENGTH ? Math.max(0, same - 40) : 0;
  const end = start + MAX_VALUE_LENGTH;
  return <Tag>{`${start > 0 ? '…' : ''}${printable(text.slice(start, end))}${end < text.length ? '…' : ''}`}</Tag>;
}

export function Changes({ difference: { count, fields } }: { difference: Difference }) {
  if (count === 0)
    return <p class="card">The values are the same. Only white space, escapes or the order of keys differ.</p>;
  const rows = fields.flatMap(({ pattern, count, examples }) =>
    examples.map((change, index): Change & { more: string | false } => ({
      ...change,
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
              <span class="id">{printable(path)}</span>
              {more && <small>{printable(more)}</small>}
            </>
          ),
          Original: ({ before, after }) => <Value as="del" text={before} other={after} />,
          'Held copy': ({ before, after }) => <Value as="ins" text={after} other={before} />,
        }}
      />
    </>
  );
}
