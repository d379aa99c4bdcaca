import { JOB_STATES } from '../../../store/reports/listings.js';
import { Empty } from './parts.js';
import { useVisit } from './visit.js';

export interface Choices {
  sources: string[];
  types?: string[];
  handlers?: string[];
}

/** The filters of the current page. */
export function useFilters(): Record<string, string> {
  const fields = [...useVisit().url.searchParams];
  return Object.fromEntries(fields.filter(([name, value]) => value && name !== 'cursor' && name !== 'limit'));
}

export const NoMatch = () => (
  <Empty title="Nothing matches">
    Widen the filters, or <a href={useVisit().url.pathname}>clear them</a>.
  </Empty>
);

export function Filters({ sources, types, handlers }: Choices) {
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
        {options.map((option) => (
          <option value={option} selected={option === given[name]}>
            {option}
          </option>
        ))}
      </select>
    </label>
  );
  return (
    <form class="filters">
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
    </form>
  );
}
