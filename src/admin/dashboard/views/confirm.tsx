import type { EventRecord, HeldRecord } from '../../../store/reports/records.js';
import { printable } from '../../../telemetry/printable.js';
import { Form, Link } from './controls.js';
import { Layout } from './layout.js';
import { type Details, type Hindered, OutcomeDetails, Reasons } from './outcome.js';
import { EmittedKey, EventLink, HeldLink } from './parts.js';
import { type Fields, linkTo, ownPath, pathOf, useVisit } from './visit.js';

export interface Question {
  /** The heading, and the words on the button. */
  label: string;
  effect: string;
  details?: Details;
  /** What it was selected by. */
  filters?: Record<string, string>;
  /** The event or held delivery that it is about, if it is about only one. */
  subject?: EventRecord | HeldRecord | undefined;
  /** It cannot be undone. */
  final?: boolean;
  /** Why it takes force, if it does: a reason for the whole action, or one for each row. */
  objection?: string | Hindered | undefined;
  /** Links to the same question with these fields changed. */
  alternatives?: { label: string; fields: Fields }[];
}

function Selection({ filters = {}, subject }: Pick<Question, 'filters' | 'subject'>) {
  const selection = Object.entries(filters)
    .filter(([name]) => !['held', 'force', 'messageHash', subject && 'id'].includes(name))
    .map(([name, value]) => `${name}: ${value}`)
    .join(', ');
  return (
    <>
      {subject && (
        <div>
          {'type' in subject ? `${printable(subject.type)} ` : `Held delivery from ${subject.source} `}
          {'type' in subject ? <EventLink id={subject.id} /> : <HeldLink id={subject.id} />}
          <EmittedKey of={subject.key} />
        </div>
      )}
      {selection && <small>Selected by {printable(selection)}</small>}
    </>
  );
}

function GoBack() {
  return (
    <Link class="button" to={ownPath(useVisit().url.searchParams.get('back'))}>
      Go back
    </Link>
  );
}

export function ConfirmPage({ question, actionId, seenAt }: { question: Question; actionId: string; seenAt: Date }) {
  const { label, effect, details, final, objection, alternatives = [] } = question;
  const { url, visitor } = useVisit();
  return (
    <Layout title={`${printable(label)}?`}>
      <Form class="card dialog" method="post" to={pathOf(url)} fields={{ actionId, seenAt: seenAt.toISOString() }}>
        {/* No field starts with the focus, because a second Enter on the button that opened this page would confirm it. */}
        <p tabindex={-1} autofocus>
          {printable(effect)}
        </p>
        <Selection {...question} />
        {details && <OutcomeDetails {...details} />}
        {alternatives.map(({ label, fields }) => (
          <Link to={linkTo(url.pathname, { ...Object.fromEntries(url.searchParams), ...fields })}>{label}</Link>
        ))}
        {objection && (
          <div class="failure left">
            {typeof objection === 'string' ? <p>{printable(objection)}</p> : <Reasons {...objection} />}
            <label class="check">
              <input type="checkbox" name="force" value="yes" required />
              Force it
            </label>
          </div>
        )}
        <label>
          Reason (optional), on record with the name {printable(visitor?.name ?? '')}
          <input name="reason" maxlength={500} autocomplete="off" />
        </label>
        <div class="buttons">
          <button type="submit" class={final || objection ? 'danger' : 'primary'}>
            {printable(label)}
          </button>
          <GoBack />
        </div>
      </Form>
    </Layout>
  );
}

/** In place of a question, when an action would change nothing and there is more to say than that. */
export function NothingToDoPage({ text, details }: { text: string; details: Details }) {
  return (
    <Layout title={text.replace(/\.$/, '')}>
      <div class="card dialog">
        <OutcomeDetails {...details} />
        <div class="buttons">
          <GoBack />
        </div>
      </div>
    </Layout>
  );
}
