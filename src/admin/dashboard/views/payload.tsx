import { printableLines } from '../../../telemetry/printable.js';
import { formatSize } from '../../format.js';
import { readableJson } from '../../readable-json.js';
import { Link } from './controls.js';
import { useMay, useVisit } from './visit.js';

export const PREVIEW_BYTES = 100_000;

export interface PayloadView {
  isStored: boolean;
  /** At least the body's first `PREVIEW_BYTES`. Null for a viewer, and if the body is no longer stored. */
  body: Buffer | null;
  /** Why the stored body cannot be decrypted. */
  fault?: string | undefined;
}

export function Payload({ title, size, isStored, body, fault }: PayloadView & { title: string; size: number }) {
  const path = useVisit().url.pathname.replace(/\/$/, '');
  const isWithheld = !useMay('reader') && isStored;
  return (
    <section>
      <div class="heading">
        <h2>{title}</h2>
        {body && (
          <div class="buttons">
            <Link class="button" to={`${path}/text`}>
              Show as plain text
            </Link>
            <Link class="button" to={`${path}/body`}>
              Download raw bytes
            </Link>
          </div>
        )}
      </div>
      {body && size > PREVIEW_BYTES && (
        <p class="warning">
          Below are the first {formatSize(PREVIEW_BYTES)} of {formatSize(size)}. To read or search the whole payload,
          show it as plain text.
        </p>
      )}
      {fault && <p class="warning">{fault}</p>}
      {body && <pre class="card">{printableLines(readableJson(body.toString('utf8', 0, PREVIEW_BYTES)))}</pre>}
      {!body && !fault && (
        <p class="card empty">
          {isWithheld ? 'Only readers and operators can see the payload.' : 'The body is no longer stored here.'}
        </p>
      )}
    </section>
  );
}
