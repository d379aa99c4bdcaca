import { JOB_STATES } from '../../../store/reports/listings.js';
import { printable } from '../../../telemetry/printable.js';
import { filterRule } from '../../operations/filter.js';
import { Form, Link } from './controls.js';
import { Empty } from './parts.js';
import { useVisit } from './visit.js';

export interface Choices {
  sources: string[];
  types?: string[];
  handlers?: string[];
}

/** The filters in an address, without the blanks that forms send and the parameters that links pick up on the way. */
export function filtersOf({ searchParams }: URL): Record<string, string> {
  const isFilter = (name: string) => Object.hasOwn(filterRule.shape, name) && name !== 'cursor';
  return Object.fromEntries([...searchParams].filter(([name, value]) => value.trim() && isFilter(name)));
}

export const useFilters = () => filtersOf(useVisit().url);

export const NoMatch = () => (
  <Empty title="Nothing matches">
    Widen the filters, or <Link to={useVisit().url.pathname}>clear them</Link>.
  </Empty>
);

export function Filters({ sources, types, handlers, mistake }: Choices & { mistake: string | undefined }) {
  const given = useFilters();
  const field = (name: string, label: string, placeholder: string, list?: string) => (
    <label class={name}>
      {label}
      <input name={name} value={given[name]} placeholder={placeholder} list={list} autocomplete="off" />
    </label>
  );
  const select = (name: string, label: string, options: readonly string[]) => (
    <label>
      {label}
      <select name={name}>
        <option value="">Any</option>
        {[...new Set([...options, given[name] ?? []].flat())].map((option) => (
          <option value={option} selected={option === given[name]}>
            {option}
          </option>
        ))}
      </select>
    </label>
  );
  return (
    <Form to={useVisit().url.pathname} class="filters">
      {field('containing', 'Body contains', 'An id or a file name')}
      {select('source', 'Source', sources)}
      {types && field('type', 'Type', 'talonic:job.*', 'types')}
      {types && (
        <datalist id="types">
          {types.map((type) => (
            <option value={type} />
          ))}
        </datalist>
      )}
      {handlers && select('handler', 'Handler', handlers)}
      {handlers && select('state', 'Job state', JOB_STATES)}
      {field('since', 'Since', '2h')}
      {field('until', 'Until', '2027-01-31')}
      {given.error && field('error', 'Error', '')}
      <button type="submit" class="primary">
        Filter
      </button>
      {mistake && (
        <p class="failure" role="alert">
          {printable(mistake)}
        </p>
      )}
    </Form>
  );
}
