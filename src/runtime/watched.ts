/** `serve --watch` sets this variable for the service that it runs. */
export const WATCHED_VARIABLE = 'WEBHOOK_INBOX_WATCHED';

/** Whether this process runs under `serve --watch`, so that a developer is editing its handlers and reading its log. */
export const isWatched = (): boolean => Boolean(process.env[WATCHED_VARIABLE]);
