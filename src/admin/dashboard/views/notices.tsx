import { Layout } from './layout.js';
import { Action } from './parts.js';
import { ownPath } from './visit.js';

export function SignInPage({ next, wrong }: { next: string; wrong?: boolean }) {
  return (
    <Layout title="Sign in">
      <form class="card dialog" method="post" action="/sign-in">
        {wrong && (
          <p class="warning" role="alert">
            That is not the admin token.
          </p>
        )}
        <input type="hidden" name="next" value={next} />
        <label>
          Admin token
          <input type="password" name="token" autocomplete="current-password" required autofocus />
        </label>
        <p class="faint">
          It is the service's <code>ADMIN_TOKEN</code>. The embedded database makes one, in <code>.data/keys.json</code>
          .
        </p>
        <button type="submit" class="primary">
          Sign in
        </button>
      </form>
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
          <a class="button" href={ownPath(back)}>
            Cancel
          </a>
        </div>
      </div>
    </Layout>
  );
}

export function ProblemPage({ message }: { message: string }) {
  return (
    <Layout title="That did not work">
      <p class="warning" role="alert">
        {message}
      </p>
      <p>
        Go back to correct it, or start from the <a href="/">overview</a>.
      </p>
    </Layout>
  );
}
