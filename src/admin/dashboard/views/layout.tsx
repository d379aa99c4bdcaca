import type { ComponentChildren } from 'preact';
import { printable } from '../../../telemetry/printable.js';
import { Form, Link } from './controls.js';
import { pathOf, useAddress, useVisit } from './visit.js';

export const SECTIONS = {
  '': 'Overview',
  events: 'Events',
  jobs: 'Jobs',
  dead: 'Dead jobs',
  held: 'Held',
  groups: 'Groups',
  audit: 'Audit',
};

function Navigation() {
  const { url, visitor, emptySections } = useVisit();
  if (!visitor) return null;
  const current = url.pathname.split('/')[1];
  const sections = Object.entries(SECTIONS).filter(([path]) => path === current || !emptySections?.includes(path));
  return (
    <>
      <nav aria-label="Sections">
        {sections.map(([path, name]) => (
          <Link to={`/${path}`} current={path === current}>
            {name}
          </Link>
        ))}
      </nav>
      <Form to="/find" class="search">
        <input
          type="search"
          name="text"
          value={current === 'find' ? (url.searchParams.get('text') ?? '') : undefined}
          placeholder="Document id or file name"
          aria-label="Document id or file name"
          required
        />
        <button type="submit">Find</button>
      </Form>
      <div class="operator">
        <span class="clip faint">{printable(visitor.name)}</span>
        {visitor.signOutCsrf && (
          <Form method="post" to="/sign-out" fields={{ csrf: visitor.signOutCsrf }}>
            <button type="submit" class="quiet">
              Sign out
            </button>
          </Form>
        )}
      </div>
    </>
  );
}

const LIMITS = {
  viewer:
    'You are a viewer. Readers and operators can also see payloads, issues and error messages, search them and export. Only operators can change anything.',
  reader: 'You are a reader. What you read of a payload goes into the audit. Only operators can change anything.',
  operator: undefined,
};

interface LayoutProps {
  title: string;
  /** Shown beside the heading. */
  aside?: ComponentChildren;
  children: ComponentChildren;
}

export function Layout({ title, aside, children }: LayoutProps) {
  const { url, notice, visitor } = useVisit();
  const limits = visitor && LIMITS[visitor.access];
  return (
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>{title} · webhook-inbox</title>
        <link rel="stylesheet" href={useAddress('/assets/dashboard.css')} />
        <link rel="icon" href={useAddress('/assets/icon.svg')} />
      </head>
      <body>
        <a class="skip" href="#content">
          Skip to the content
        </a>
        <header>
          <Link class="brand" to="/">
            <img src={useAddress('/assets/icon.svg')} alt="" width="22" height="22" />
            webhook-inbox
          </Link>
          <Navigation />
        </header>
        {notice && (
          <div class="notice" data-tone={notice.tone} role={notice.tone === 'good' ? 'status' : 'alert'}>
            <span>{notice.text}</span>
            <Link to={pathOf(url)}>Refresh</Link>
          </div>
        )}
        <main id="content">
          {limits && <p class="limits faint">{limits}</p>}
          <div class="heading">
            <h1>{title}</h1>
            {aside && <div class="buttons">{aside}</div>}
          </div>
          {children}
        </main>
      </body>
    </html>
  );
}
