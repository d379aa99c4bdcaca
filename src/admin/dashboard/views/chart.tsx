import type { CountAt } from '../../../store/reports/status.js';
import { formatCount, formatTime } from '../../format.js';
import { Tabs } from './controls.js';
import { Table } from './parts.js';

const PERIODS = {
  hour: { label: '1 hour', bars: 60, stepMinutes: 1 },
  day: { label: '24 hours', bars: 48, stepMinutes: 30 },
  week: { label: '7 days', bars: 56, stepMinutes: 180 },
};
const SERIES = ['accepted', 'duplicate', 'invalid', 'refused'] as const;
// A conflict is held too, but is answered and counted as a duplicate. Every other outcome is a refusal.
const SERIES_OF: Record<string, string> = { accepted: 'accepted', duplicate: 'duplicate', held: 'invalid' };

export type Period = ReturnType<typeof periodOf>;

export function periodOf(asked: unknown) {
  const name = asked === 'hour' || asked === 'week' ? asked : 'day';
  const { bars, stepMinutes } = PERIODS[name];
  const stepMs = stepMinutes * 60_000;
  return { name, bars, stepMinutes, stepMs, since: new Date((Math.floor(Date.now() / stepMs) - bars + 1) * stepMs) };
}

const sum = (counts: CountAt[]) => counts.reduce((total, { count }) => total + count, 0);

const inSeries = (counts: CountAt[], series: string) =>
  counts.filter(({ outcome }) => (SERIES_OF[outcome] ?? 'refused') === series);

/** The top of the scale: a round number whose half is whole. */
function scaleFor(highest: number): number {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(highest, 1)));
  return [2, 4, 6, 8, 10].map((step) => step * magnitude).find((top) => top >= highest) as number;
}

function Bar({ x, start, counts, top }: { x: number; start: Date; counts: CountAt[]; top: number }) {
  const values = SERIES.map((series) => ({ series, count: sum(inSeries(counts, series)) })).filter(
    ({ count }) => count > 0,
  );
  let y = 100;
  return (
    <g>
      <title>{`${formatTime(start)}: ${values.map(({ series, count }) => `${formatCount(count)} ${series}`).join(', ')}`}</title>
      {values.map(({ series, count }) => {
        // One refusal among thousands must still be seen.
        const height = Math.max((count / top) * 100, 1);
        y -= height;
        return <rect data-series={series} x={x + 0.12} y={y.toFixed(2)} width="0.76" height={height.toFixed(2)} />;
      })}
    </g>
  );
}

export function Chart({ period, counts }: { period: Period; counts: CountAt[] }) {
  const startOf = (bar: number) => new Date(period.since.getTime() + bar * period.stepMs);
  const bars = Array.from({ length: period.bars }, (_, bar) => counts.filter(({ start }) => +start === +startOf(bar)));
  const top = scaleFor(Math.max(...bars.map(sum)));
  const tick = (bar: number) => formatTime(startOf(bar)).slice(period.name === 'week' ? 5 : 11, 16);
  return (
    <section class="card chart" aria-label="Deliveries by outcome">
      <div class="heading">
        <ul class="legend">
          {SERIES.map((series) => (
            <li data-series={series}>
              <strong>{formatCount(sum(inSeries(counts, series)))}</strong>
              <span>{series}</span>
            </li>
          ))}
        </ul>
        <Tabs
          label="Period"
          tabs={Object.entries(PERIODS).map(([name, { label }]) => ({
            name: label,
            to: `/?period=${name}`,
            current: name === period.name,
          }))}
        />
      </div>
      <div class="plot">
        <div class="scale" aria-hidden="true">
          {[top, top / 2, 0].map((value) => (
            <span>{formatCount(value)}</span>
          ))}
        </div>
        <svg viewBox={`0 0 ${period.bars} 100`} preserveAspectRatio="none" role="img" aria-label="Deliveries over time">
          {[0, 50, 100].map((y) => (
            <line x1="0" x2={period.bars} y1={y} y2={y} />
          ))}
          {bars.map((bar, x) => bar.length > 0 && <Bar x={x} start={startOf(x)} counts={bar} top={top} />)}
        </svg>
        <div class="ticks" aria-hidden="true">
          {[0, 1, 2, 3].map((quarter) => (
            <span>
              {tick((period.bars * quarter) / 4)}
              {quarter === 0 && ' UTC'}
            </span>
          ))}
        </div>
      </div>
      {counts.length > 0 && (
        <details>
          <summary>Show these counts as a table</summary>
          <Table
            rows={bars.filter((bar) => bar.length > 0).reverse()}
            columns={{
              From: ([first]) => first && formatTime(first.start).slice(5, 16),
              ...Object.fromEntries(
                SERIES.map((series) => [series, (bar: CountAt[]) => formatCount(sum(inSeries(bar, series)))]),
              ),
            }}
          />
        </details>
      )}
    </section>
  );
}
