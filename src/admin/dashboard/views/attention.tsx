import type { ComponentChildren } from 'preact';
import { printable } from '../../../telemetry/printable.js';
import type { Concern } from '../../attention/concern.js';
import { Action, Link } from './controls.js';
import { linkTo } from './visit.js';

// A command in a fix goes to the end of the fix.
const COMMAND = /(webhook-inbox .+)/;

const open = (label: string, to: string) => (
  <Link class="button" to={to}>
    {label}
  </Link>
);

/** A button takes the place of the concern's command. */
const BUTTONS: Partial<Record<Concern['kind'], (concern: Concern) => ComponentChildren>> = {
  failing: ({ handler }) => open('See the errors', linkTo('/jobs', { handler })),
  dead: ({ handler }) => open('See why', linkTo('/dead', { handler })),
  unserved: ({ handler }) => <Action name="forget" label="Forget" on={{ handler }} />,
  paused: ({ handler }) => <Action name="resume" label="Resume" on={{ handler }} />,
  late: ({ handler }) => open('See the jobs', linkTo('/jobs', { handler, state: 'pending' })),
  held: ({ source }) => open('Review', linkTo('/held', { source })),
  timed_out: () => open('See the groups', linkTo('/groups', { state: 'unfinished' })),
  spared: () => open('See the dead jobs', linkTo('/dead', {})),
  unhandled: ({ type }) => open('See the events', linkTo('/events', { type })),
};

function Item({ concern }: { concern: Concern }) {
  const { kind, level, text, fix, command } = concern;
  const button = BUTTONS[kind]?.(concern);
  const advice = printable(command && !button ? `${fix} Run: ${command}` : fix);
  return (
    <li data-urgent={level === 'problem' || undefined}>
      <div>
        {printable(text)}
        <p>{advice.split(COMMAND).map((part, index) => (index % 2 ? <code>{part}</code> : part))}</p>
      </div>
      {button && <div class="buttons">{button}</div>}
    </li>
  );
}

export function Attention({ concerns }: { concerns: Concern[] }) {
  if (concerns.length === 0) return <p class="card calm">Nothing needs attention.</p>;
  return (
    <ul class="card attention" aria-label="Needs attention">
      {concerns.map((concern) => (
        <Item concern={concern} />
      ))}
    </ul>
  );
}
