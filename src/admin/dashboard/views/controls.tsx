import type { ComponentChildren } from 'preact';
import type { Access } from '../../access.js';
import { entriesOf, type Fields, pathOf, useAddress, useMay, useVisit } from './visit.js';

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
  const csrf = useVisit().visitor?.csrf;
  return (
    <form action={useAddress(to)} {...rest}>
      {entriesOf({ csrf: rest.method && csrf, ...fields }).map(([name, value]) => (
        <input type="hidden" name={name} value={value} />
      ))}
      {children}
    </form>
  );
}

interface ActionProps {
  name: string;
  label: string;
  /** The filters that select what it acts on. */
  on: Fields;
  primary?: boolean;
}

export const accessForAction = (name: string): Access => (name === 'export' ? 'reader' : 'operator');

/** A button that asks to confirm an action, which then comes back to this page. Only those who may use it see it. */
export function Action({ name, label, on, primary }: ActionProps) {
  const back = pathOf(useVisit().url);
  if (!useMay(accessForAction(name))) return null;
  return (
    <Form to={`/actions/${name}`} fields={{ ...on, back }}>
      <button type="submit" class={primary ? 'primary' : undefined}>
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
