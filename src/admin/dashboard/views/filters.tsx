import type { ComponentChildren } from 'preact';
import { printable } from '../../../telemetry/printable.js';
import { markOf } from '../../marks.js';
import { filterRule } from '../../operations/filter.js';
import { Form, Link } from './controls.js';
import type { Mistake } from './paged.js';
import { Empty } from './parts.js';
import { useMay, useVisit } from './visit.js';

const FIELDS = {
  containing: { label: 'Body contains', hint: 'Any text' },
  message: { label: 'Error contains', hint: 'Any text' },
  id: { label: 'Id', hint: '' },
  source: { label: 'Source' },
  type: { label: 'Type', hint: 'talonic:job.*' },
  handler: { label: 'Handler' },
  state: { label: 'State' },
  kind: { label: 'Reason' },
  error: { label: 'Error', hint: '' },
  messageHash: { label: 'Message hash', hint: '' },
  actor: { label: 'Who', hint: 'admin' },
  action: { label: 'Action' },
  since: { label: 'Since (UTC)', hint: '2h, today' },
  until: { label: 'Until (UTC)', hint: '2027-01-31' },
};

export type FieldName = keyof typeof FIELDS;

/** The values to offer. A field with a hint takes any other too. */
export type Choices = Partial<Record<FieldName, readonly string[]>>;

/** The filters in an address, without the blanks that forms send and the parameters that links pick up on the way. */
export const filtersOf = ({ searchParams }: URL): Partial<Record<FieldName, string>> =>
  Object.fromEntries([...searchParams].filter(([name, value]) => value.trim() && Object.hasOwn(FIELDS, name)));

export const useFilters = () => filtersOf(useVisit().url);

export const NoMatch = ({ children }: { children?: ComponentChildren }) => (
  <Empty title="Nothing matches">
    Widen the filters, or <Link to={useVisit().url.pathname}>clear them</Link>. {children}
  </Empty>
);

interface FieldProps {
  name: FieldName;
  options: readonly string[] | undefined;
  blank: string | undefined;
  wrong: boolean;
}

function Field({ name, options = [], blank = 'Any', wrong }: FieldProps) {
  const field = FIELDS[name];
  const given = useFilters()[name];
  if ('hint' in field) {
    return (
      <label>
        {field.label}
        <input
          name={name}
          aria-invalid={wrong}
          value={given}
          placeholder={field.hint}
          list={`${name}-options`}
          autocomplete="off"
        />
        <datalist id={`${name}-options`}>
          {options.map((option) => (
            <option value={option} />
          ))}
        </datalist>
      </label>
    );
  }
  return (
    <label>
      {field.label}
      <select name={name} aria-invalid={wrong}>
        <option value="">{blank}</option>
        {[...new Set([...options, given ?? []].flat())].map((option) => (
          <option value={option} selected={option === given}>
            {printable(option)}
          </option>
        ))}
      </select>
    </label>
  );
}

interface FiltersProps {
  /** A filter that came in a link is shown as well, since it applies. */
  fields: FieldName[];
  choices: Choices;
  /** What a list shows when a field is left blank, if not all. */
  defaults?: Partial<Record<FieldName, string>>;
  mistake: Mistake | undefined;
}

const SEARCHES = Object.entries(filterRule.shape).flatMap(([name, rule]) => (markOf(rule) ? name : []));

export function Filters({ fields, choices, defaults, mistake }: FiltersProps) {
  const usable = useMay('reader') ? fields : fields.filter((name) => !SEARCHES.includes(name));
  const names = new Set([...usable, ...(Object.keys(useFilters()) as FieldName[])]);
  return (
    <Form to={useVisit().url.pathname} class="filters">
      {[...names].map((name) => (
        <Field name={name} options={choices[name]} blank={defaults?.[name]} wrong={mistake?.field === name} />
      ))}
      <button type="submit">Filter</button>
      {names.has('until') && (
        <small>Until is exclusive: it ends before that time. The same day in both fields selects that whole day.</small>
      )}
      {mistake && (
        <p class="failure" role="alert">
          {printable(mistake.message)}
        </p>
      )}
    </Form>
  );
}
