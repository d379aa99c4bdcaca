import { printableLines } from '../../../telemetry/printable.js';
import { formatSize, indentJson } from '../../format.js';

export const PREVIEW_BYTES = 100_000;

const linesOf = (body: Buffer) => printableLines(indentJson(body.toString('utf8', 0, PREVIEW_BYTES))).split('\n');

interface PayloadProps {
  title: string;
  body: Buffer | undefined;
  /** The page of the event or held delivery. */
  path: string;
  /** Lines that this other body lacks are marked. */
  against?: Buffer | undefined;
}

export function Payload({ title, body, path, against }: PayloadProps) {
  const shared = against && new Set(linesOf(against));
  const mark = (line: string) => (shared?.has(line) ? `${line}\n` : <mark>{`${line}\n`}</mark>);
  return (
    <section>
      <div class="heading">
        <h2>{title}</h2>
        {body && (
          <a class="button" href={`${path}/body`}>
            Download raw bytes
          </a>
        )}
      </div>
      {body ? (
        <pre class="card">{shared ? linesOf(body).map(mark) : linesOf(body).join('\n')}</pre>
      ) : (
        <p class="card empty">The body is no longer stored here.</p>
      )}
      {body && body.length > PREVIEW_BYTES && (
        <p class="warning">These are the first {formatSize(PREVIEW_BYTES)}. Download the rest.</p>
      )}
    </section>
  );
}
