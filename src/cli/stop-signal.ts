import { constants } from 'node:os';

const SIGNALS = ['SIGTERM', 'SIGINT'] as const;

const exitAtOnce = (signal: (typeof SIGNALS)[number]) => process.exit(128 + constants.signals[signal]);

/**
 * A signal with no listener ends any process but the first process of a container, which ignores it. This makes that
 * process end too, so a stop during a slow start-up or a migration is not lost.
 */
export function exitOnSignalAsPid1(): void {
  if (process.pid === 1) for (const signal of SIGNALS) process.on(signal, exitAtOnce);
}

const exitAsOrphan = () => exitAtOnce('SIGTERM');

/**
 * Ends a process that is still starting when the `serve --watch` that started it has gone. Node reports that only once,
 * so `stopSignal` would never hear of it.
 */
export function exitWithParent(): void {
  if (process.connected === false) exitAsOrphan();
  process.on('disconnect', exitAsOrphan);
}

/**
 * Resolves on SIGTERM or SIGINT, or when the `serve --watch` that started this process has gone.
 * From this call on, those signals no longer end the process, so the caller must stop it.
 */
export function stopSignal(): Promise<void> {
  return new Promise((resolve) => {
    // The listeners stay after the first signal, because npm and terminals can deliver one Ctrl-C twice.
    for (const event of [...SIGNALS, 'disconnect']) process.on(event, () => resolve());
    for (const signal of SIGNALS) process.off(signal, exitAtOnce);
    process.off('disconnect', exitAsOrphan);
  });
}
