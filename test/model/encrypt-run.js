import { join } from 'node:path';
import { launch } from '../support/child.js';
import { now } from './clock.js';
import { startStatementProxy } from './proxy.js';

// The command starts a new process, which is slow on a busy machine.
const PATIENCE_MS = 60_000;

/** The statement with which the command reads the rows that it will write next. */
const readsRows = (text) => /^select \S+ as place\b/.test(text);

/** One run of the command `encrypt`, behind a proxy that can freeze or kill it between two statements. */
export class EncryptRun {
  startedAt = now();
  /** `{ code, output }`, once the process has ended. */
  result;
  /** Set if the test killed the process. */
  wasKilled = false;
  #process;
  #ended;
  #hasRead = false;
  #stop = {};

  /** `keys` is `{ current, previous }`. */
  constructor(keys) {
    this.keys = keys;
  }

  /** Call `advance` next. */
  async start(build, databaseUrl) {
    const proxy = await startStatementProxy(databaseUrl, (answer) => this.#onAnswer(answer));
    const env = {
      DATABASE_URL: proxy.url,
      DATABASE_POOL_SIZE: 4,
      ENCRYPTION_KEY: this.keys.current,
      ENCRYPTION_KEY_PREVIOUS: this.keys.previous,
    };
    // The command reads a `.env` in its folder, and `dist` has none.
    this.#process = launch(process.execPath, ['cli/main.js', 'encrypt'], { cwd: join(build, 'dist'), env });
    const killAtExit = () => this.#process.child.kill('SIGKILL');
    process.on('exit', killAtExit);
    this.#ended = this.#process.exited.then(({ code, stdout, stderr }) => {
      process.off('exit', killAtExit);
      proxy.close();
      this.result = { code, output: stdout + stderr };
    });
  }

  /**
   * Lets the command run until it ends. With `freezeAfterReads`, the command stops after that many more reads, before it
   * can write those rows. With `killAfterStatements`, it is killed after that many more statements of its rewrite.
   */
  async advance({ freezeAfterReads, killAfterStatements } = {}) {
    const timer = setTimeout(() => this.#process.kill(), PATIENCE_MS);
    const frozen = new Promise((onFrozen) => {
      this.#stop = { reads: freezeAfterReads, statements: killAfterStatements, onFrozen };
    });
    this.#process.child.kill('SIGCONT');
    await Promise.race([frozen, this.#ended]);
    clearTimeout(timer);
  }

  async kill() {
    this.wasKilled = true;
    this.#process.kill();
    await this.#ended;
  }

  #onAnswer({ text, lose }) {
    const stop = this.#stop;
    this.#hasRead ||= readsRows(text);
    if (this.#hasRead && --stop.statements === 0) {
      lose();
      void this.kill();
    } else if (readsRows(text) && --stop.reads === 0) {
      this.#process.child.kill('SIGSTOP');
      stop.onFrozen();
    }
  }
}
