import { printable } from '../../../telemetry/printable.js';
import type { Problem } from '../../problem.js';
import { Action, Form, Link } from './controls.js';
import { Layout } from './layout.js';
import { ownPath, pathOf, useVisit } from './visit.js';

export function SignInPage({ next, problem }: { next: unknown; problem?: string }) {
  return (
    <Layout title="Sign in">
      <Form class="card dialog" method="post" to="/sign-in" fields={{ next: ownPath(next) }}>
        {problem && (
          <p class="failure" role="alert">
            {problem}
          </p>
        )}
        <label>
          Admin token
          <input type="password" name="token" autocomplete="current-password" required autofocus />
        </label>
        <p class="faint">
          It is the service's <code>ADMIN_TOKEN</code>, or your own <code>ADMIN_TOKEN_&lt;NAME&gt;</code>. The embedded
          database makes one, in <code>.data/keys.json</code>.
        </p>
        <button type="submit" class="primary">
          Sign in
        </button>
      </Form>
    </Layout>
  );
}

interface ConfirmProps {
  label: string;
  detail: string;
  action: string;
  fields: Record<string, string | undefined>;
  back: unknown;
}

export function ConfirmPage({ label, detail, action, fields, back }: ConfirmProps) {
  return (
    <Layout title={`${label}?`}>
      <div class="card dialog">
        <p>{detail}</p>
        <div class="buttons">
          <Action to={action} label={label} tone="primary" fields={{ ...fields, back: ownPath(back) }} />
          <Link class="button" to={ownPath(back)}>
            Cancel
          </Link>
        </div>
      </div>
    </Layout>
  );
}

function titleOf({ status, code }: Problem): string {
  if (code === 'database_unreachable') return 'The database cannot be reached';
  if (status >= 500) return 'The request failed';
  return status === 404 ? 'Not found' : 'That cannot be done';
}

export function ProblemPage({ problem }: { problem: Problem }) {
  const { url } = useVisit();
  const mayPass = problem.status >= 500 || problem.code === 'forbidden';
  return (
    <Layout title={titleOf(problem)}>
      <p class="failure" role="alert">
        {printable(problem.message)}
      </p>
      <div class="buttons">
        {mayPass && (
          <Link class="button primary" to={pathOf(url)}>
            Try again
          </Link>
        )}
        <Link class="button" to="/">
          Go to the overview
        </Link>
      </div>
    </Layout>
  );
}
