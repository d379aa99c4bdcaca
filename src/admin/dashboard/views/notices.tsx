import { printable } from '../../../telemetry/printable.js';
import type { Problem } from '../../problem.js';
import { Form, Link } from './controls.js';
import { Layout } from './layout.js';
import { type Fields, ownPath, pathOf, useVisit } from './visit.js';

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
          Token
          <input type="password" name="token" autocomplete="current-password" required autofocus />
        </label>
        <p class="faint">
          It is the service's <code>ADMIN_TOKEN</code>, or a token that you were given. Look for{' '}
          <code>ADMIN_TOKEN</code> in the project's <code>.env</code>. If that has none, the embedded database makes
          one, in <code>.data/keys.json</code>.
        </p>
        <button type="submit" class="primary">
          Sign in
        </button>
      </Form>
    </Layout>
  );
}

function titleOf({ status, code }: Problem): string {
  if (code === 'database_unreachable') return 'The database cannot be reached';
  if (code === 'not_signed_in') return 'No access';
  if (code === 'access_denied') return 'That needs more access';
  if (status >= 500) return 'The request failed';
  return status === 404 ? 'Not found' : 'That cannot be done';
}

/** `sent` is the form of an action that failed. Sent again, it goes on from where it stopped and repeats nothing. */
export function ProblemPage({ problem, sent }: { problem: Problem; sent: Fields | undefined }) {
  const { url } = useVisit();
  const resend = problem.status >= 500 && sent;
  const mayPass = problem.status >= 500 || problem.code === 'forbidden';
  const back = url.searchParams.get('back');
  return (
    <Layout title={titleOf(problem)}>
      <p class="failure" role="alert">
        {printable(problem.message)}
      </p>
      <div class="buttons">
        {resend && (
          <Form method="post" to={pathOf(url)} fields={resend}>
            <button type="submit" class="primary">
              Go on from where it stopped
            </button>
          </Form>
        )}
        {mayPass && !resend && (
          <Link class="button primary" to={pathOf(url)}>
            Try again
          </Link>
        )}
        <Link class="button" to={ownPath(back)}>
          {back ? 'Go back' : 'Go to the overview'}
        </Link>
      </div>
    </Layout>
  );
}
