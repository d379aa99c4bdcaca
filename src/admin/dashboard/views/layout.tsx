import type { ComponentChildren } from 'preact';
import { Action } from './parts.js';
import { useVisit } from './visit.js';

const SECTIONS = { '': 'Overview', events: 'Events', jobs: 'Jobs', dead: 'Dead jobs', held: 'Held', groups: 'Groups' };

interface LayoutProps {
  title: string;
  /** Shown beside the heading. */
  aside?: ComponentChildren;
  children: ComponentChildren;
}

export function Layout({ title, aside, children }: LayoutProps) {
  const { url, csrf, notice } = useVisit();
  const current = url.pathname.split('/')[1];
  return (
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>{title} · webhook-inbox</title>
        <link rel="stylesheet" href="/assets/dashboard.css" />
        <link rel="icon" href="/assets/icon.svg" />
      </head>
      <body>
        <a class="skip" href="#content">
          Skip to the content
        </a>
        <header>
          <a class="brand" href="/">
            <img src="/assets/icon.svg" alt="" width="22" height="22" />
            webhook-inbox
          </a>
          {csrf && (
            <nav aria-label="Sections">
              {Object.entries(SECTIONS).map(([path, name]) => (
                <a href={`/${path}`} aria-current={path === current ? 'page' : undefined}>
                  {name}
                </a>
              ))}
            </nav>
          )}
          {csrf && <Action to="/sign-out" label="Sign out" tone="quiet" />}
        </header>
        <main id="content">
          {notice && (
            <p class="notice" role="status">
              {notice}
            </p>
          )}
          <div class="heading">
            <h1>{title}</h1>
            {aside}
          </div>
          {children}
        </main>
      </body>
    </html>
  );
}
