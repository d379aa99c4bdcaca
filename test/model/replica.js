import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { KEYS, TOKEN } from '../support/sender.js';
import { eventually } from '../support/wait.js';
import { now } from './clock.js';
import { startStatementProxy } from './proxy.js';

/** Replica processes of one build. A process whose inbox has stopped is used again. */
export class Processes {
  #all = new Set();
  #idle = [];

  constructor(build) {
    this.build = build;
    process.on('exit', this.killAll);
  }

  async take() {
    this.#idle = this.#idle.filter((child) => child.connected);
    if (this.#idle.length > 0) return this.#idle.pop();
    const child = fork(new URL('replica-process.js', import.meta.url), [this.build], {
      execArgv: [],
      env: {},
      silent: true,
    });
    this.#all.add(child);
    child.on('error', () => {}).on('exit', () => this.#all.delete(child));
    for (const input of [child.stdout, child.stderr])
      createInterface({ input }).on('line', (line) => child.emit('line', line));
    await replyOf(child);
    return child;
  }

  giveBack(child) {
    this.#idle.push(child);
  }

  killAll = () => {
    process.off('exit', this.killAll);
    for (const child of this.#all) child.kill('SIGKILL');
  };
}

function replyOf(child) {
  return new Promise((resolve, reject) => {
    const lines = [];
    const listeners = {
      line: (line) => lines.push(line),
      message: (message) => message.kind === 'reply' && finish(message),
      close: () => finish({ error: `The replica's process ended.\n${lines.join('\n')}` }),
    };
    function finish(reply) {
      for (const [name, listener] of Object.entries(listeners)) child.off(name, listener);
      if (reply.error) reject(new Error(reply.error));
      else resolve(reply);
    }
    for (const [name, listener] of Object.entries(listeners)) child.on(name, listener);
  });
}

/** One replica, behind a proxy of its own. `hooks` has `onMessage`, `onLine`, `onAnswer`, `onStop` and `onExit`. */
export class Replica {
  /** `down`, `up` or `frozen`. */
  state = 'down';
  /** The times when its process was silent for long enough to lose a lease, as `{ from, to }`. */
  stalls = [];
  #processes;
  #hooks;
  #child;
  #proxy;
  #listeners;
  #pulseAt;

  constructor(processes, hooks) {
    this.#processes = processes;
    this.#hooks = hooks;
  }

  async start({ databaseUrl, ...settings }, handlers) {
    this.#child = await this.#processes.take();
    this.#proxy = await startStatementProxy(databaseUrl, (answer) => this.#hooks.onAnswer?.(this, answer));
    this.adminUrl = undefined;
    this.#pulseAt = now();
    this.#listeners = {
      message: (message) => {
        // The time of arrival, because a stall of this process holds up the proxy too.
        if (now() - this.#pulseAt > settings.leaseSeconds * 400) this.stalls.push({ from: this.#pulseAt, to: now() });
        this.#pulseAt = now();
        this.#hooks.onMessage?.(this, message);
      },
      line: (line) => {
        this.adminUrl ??= /"adminUrl":"(.+?)"/.exec(line)?.[1];
        this.#hooks.onLine?.(line);
      },
      exit: (_code, signal) => {
        this.state = 'down';
        this.#hooks.onExit?.(this, signal);
      },
    };
    for (const [name, listener] of Object.entries(this.#listeners)) this.#child.on(name, listener);
    const options = {
      databaseUrl: this.#proxy.url,
      databasePoolSize: 12,
      keys: { portal: KEYS.portal },
      adminToken: TOKEN,
      adminPort: 0,
      shutdownSeconds: 0,
      ...settings,
    };
    this.url = (await this.#command({ kind: 'start', options, handlers })).url;
    await eventually(() => this.adminUrl, 20_000, 5);
    this.state = 'up';
  }

  #command(message) {
    this.send(message);
    return replyOf(this.#child);
  }

  send(message) {
    this.#child?.send(message, () => {});
  }

  freeze() {
    this.state = 'frozen';
    this.stalls.push({ from: now(), to: Infinity });
    this.#child.kill('SIGSTOP');
  }

  thaw() {
    if (this.state !== 'frozen') return;
    this.state = 'up';
    this.stalls.findLast(({ to }) => to === Infinity).to = now();
    this.#child.kill('SIGCONT');
  }

  async kill() {
    this.state = 'down';
    if (this.#child?.kill('SIGKILL')) await once(this.#child, 'close');
    this.#detach();
  }

  async stop() {
    if (this.state !== 'up') return this.kill();
    this.state = 'down';
    this.#hooks.onStop?.(this);
    await this.#command({ kind: 'stop' });
    this.#processes.giveBack(this.#child);
    this.#detach();
  }

  #detach() {
    for (const [name, listener] of Object.entries(this.#listeners ?? {})) this.#child?.off(name, listener);
    this.#child = undefined;
    this.#proxy?.close();
  }
}
