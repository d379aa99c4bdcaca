import { printable } from '../../../telemetry/printable.js';
import { Form, Link } from './controls.js';
import { Layout } from './layout.js';
import { linkTo, ownPath, pathOf, useVisit } from './visit.js';

export interface Question {
  /** The heading, and the words on the button. */
  label: string;
  effect: string;
  details?: string[];
  /** What it was selected by. */
  filters?: Record<string, string>;
  /** It cannot be undone. */
  final?: boolean;
  /** Why it takes force, if it does. */
  objection?: string | undefined;
  /** A link to the same question with these fields added. */
  alternative?: { label: string; fields: Record<string, string> } | undefined;
}

interface ConfirmProps {
  question: Question;
  back: unknown;
  actionId: string;
  seenAt: Date;
}

export function ConfirmPage({ question, back, actionId, seenAt }: ConfirmProps) {
  const { label, effect, details = [], filters = {}, final, objection, alternative } = question;
  const { url, operator } = useVisit();
  const selection = Object.entries(filters)
    .filter(([name]) => name !== 'held' && name !== 'messageHash')
    .map(([name, value]) => `${name}: ${value}`)
    .join(', ');
  return (
    <Layout title={`${printable(label)}?`}>
      <Form class="card dialog" method="post" to={pathOf(url)} fields={{ actionId, seenAt: seenAt.toISOString() }}>
        <p>{printable(effect)}</p>
        {details.length > 0 && (
          <ul>
            {details.map((detail) => (
              <li>{printable(detail)}</li>
            ))}
          </ul>
        )}
        {alternative && (
          <Link to={linkTo(url.pathname, { ...Object.fromEntries(url.searchParams), ...alternative.fields })}>
            {alternative.label}
          </Link>
        )}
        {selection && <small>Selected by {printable(selection)}</small>}
        {objection && (
          <div class="failure">
            <p>{printable(objection)}</p>
            <label class="check">
              <input type="checkbox" name="force" value="yes" required />
              Force it
            </label>
          </div>
        )}
        <label>
          Reason (optional), on record with the name {printable(operator?.name ?? '')}
          <input name="reason" maxlength={500} autocomplete="off" autofocus />
        </label>
        <div class="buttons">
          <button type="submit" class={final || objection ? 'danger' : 'primary'}>
            {printable(label)}
          </button>
          <Link class="button" to={ownPath(back)}>
            Go back
          </Link>
        </div>
      </Form>
    </Layout>
  );
}
