/** Resolves on SIGTERM or SIGINT, or when the `serve --watch` that started this process has gone. */
export function stopSignal(): Promise<void> {
  return new Promise((resolve) => {
    // The listeners stay, because npm and terminals can deliver one Ctrl-C twice.
    for (const event of ['SIGTERM', 'SIGINT', 'disconnect']) process.on(event, () => resolve());
  });
}
