import { printable, printableLines } from '../../../telemetry/printable.js';
import { formatCount, formatSize, indentJson, plural } from '../../format.js';
import type { Change, Difference } from '../difference.js';
import { fold, MATCHES_PER_PAGE, type Matches } from '../matches.js';
import { Form, Link } from './controls.js';
import { Table } from './parts.js';
import { linkTo, useVisit } from './visit.js';

export const PREVIEW_BYTES = 100_000;
const MAX_VALUE_LENGTH = 600;

const shown = (json: string) => printableLines(indentJson(json));

function Found({ matches: { text, count, skipped, items } }: { matches: Matches }) {
  const { pathname } = useVisit().url;
  const from = (skip: number) => linkTo(pathname, { q: text, skip: String(Math.max(0, skip)) });
  const mark = (line: string) => (fold(line).includes(fold(text)) ? <mark>{`${line}\n`}</mark> : `${line}\n`);
  return (
    <div class="matches">
      <p class="line">
        <strong>{count === 0 ? 'This payload does not have that text.' : plural(count, 'match', 'matches')}</strong>
        {skipped > 0 && <Link to={from(skipped - MATCHES_PER_PAGE)}>Earlier matches</Link>}
        {skipped + items.length < count && <Link to={from(skipped + MATCHES_PER_PAGE)}>Later matches</Link>}
      </p>
      {items.map(({ path, record }) => (
        <figure class="card">
          <figcaption class="id">{printable(path)}</figcaption>
          <pre>{shown(record).split('\n').map(mark)}</pre>
        </figure>
      ))}
    </div>
  );
}

interface PayloadProps {
  title: string;
  body: Buffer | undefined;
  /** Of the whole body, of which `body` may be the start. */
  size: number;
  /** The page of the event or held delivery. */
  path: string;
  matches?: Matches | undefined;
}

export function Payload({ title, body, size, path, matches }: PayloadProps) {
  const isCut = size > PREVIEW_BYTES;
  return (
    <section>
      <div class="heading">
        <h2>{title}</h2>
        {body && (
          <Link class="button" to={`${path}/body`}>
            Download raw bytes
          </Link>
        )}
      </div>
      {body && (
        <Form to={path} class="search within">
          <input type="search" name="q" value={matches?.text} aria-label={`Text in the ${title.toLowerCase()}`} />
          <button type="submit">Search this payload</button>
        </Form>
      )}
      {matches && <Found matches={matches} />}
      {body && isCut && (
        <p class="warning">
          Below are the first {formatSize(PREVIEW_BYTES)} of {formatSize(size)}. The search above reads all of it.
        </p>
      )}
      {body ? (
        <pre class="card">{shown(body.toString('utf8', 0, PREVIEW_BYTES))}</pre>
      ) : (
        <p class="card empty">The body is no longer stored here.</p>
      )}
    </section>
  );
}

/** A long value is shown from shortly before where it parts from the other. */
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
          {formatCount(unlisted)} of them are in fields past these. Download both bodies to see all.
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
