import { printable, printableLines } from '../../../telemetry/printable.js';
import { formatSize, indentJson, plural } from '../../format.js';
import { MATCHES_PER_PAGE, type Matches, plain } from '../matches.js';
import { Form, Link } from './controls.js';
import { linkTo, useVisit } from './visit.js';

export const PREVIEW_BYTES = 100_000;

const shown = (json: string) => printableLines(indentJson(json));

function Found({ matches: { text, count, skipped, items } }: { matches: Matches }) {
  const { pathname } = useVisit().url;
  const from = (skip: number) => linkTo(pathname, { q: text, skip: String(Math.max(0, skip)) });
  const mark = (line: string) => (plain(line).includes(plain(text)) ? <mark>{`${line}\n`}</mark> : `${line}\n`);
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

export interface PayloadView {
  /** At least its first `PREVIEW_BYTES`, unless it is gone. */
  body: Buffer | undefined;
  matches: Matches | undefined;
}

export function Payload({ title, size, body, matches }: PayloadView & { title: string; size: number }) {
  const path = useVisit().url.pathname.replace(/\/$/, '');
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
