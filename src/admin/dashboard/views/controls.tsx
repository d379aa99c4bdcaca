import type { ComponentChildren } from 'preact';
import { entriesOf, type Fields, pathOf, useAddress, useVisit } from './visit.js';

interface LinkProps {
  to: string;
  class?: string | undefined;
  rel?: string;
  /** It leads to the page or tab that is showing. */
  current?: boolean;
  children: ComponentChildren;
}

export function Link({ to, current, ...rest }: LinkProps) {
  return <a href={useAddress(to)} aria-current={current ? 'page' : undefined} {...rest} />;
}

interface FormProps {
  to: string;
  method?: 'post';
  class?: string;
  /** Sent along unseen. */
  fields?: Fields;
  children: ComponentChildren;
}

export function Form({ to, fields, children, ...rest }: FormProps) {
  const csrf = useVisit().operator?.csrf;
  return (
    <form action={useAddress(to)} {...rest}>
      {entriesOf({ ...fields, csrf: rest.method && csrf }).map(([name, value]) => (
        <input type="hidden" name={name} value={value} />
      ))}
      {children}
    </form>
  );
}

interface ActionProps {
  to: string;
  label: string;
  fields?: Fields;
  tone?: 'primary' | 'quiet';
}

/** A button that changes something, and then comes back to this page. */
export function Action({ to, label, fields, tone }: ActionProps) {
  return (
    <Form method="post" to={to} class="action" fields={{ back: pathOf(useVisit().url), ...fields }}>
      <button type="submit" class={tone}>
        {label}
      </button>
    </Form>
  );
}

export function Tabs({ label, tabs }: { label: string; tabs: { name: string; to: string; current: boolean }[] }) {
  return (
    <nav class="tabs" aria-label={label}>
      {tabs.map(({ name, ...link }) => (
        <Link {...link}>{name}</Link>
      ))}
    </nav>
  );
}
