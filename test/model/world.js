// One run's replicas and database, and the history of all that was done to them. It judges nothing.
import { isDeepStrictEqual } from 'node:util';
import { query } from '../support/postgres.js';
import { TOKEN } from '../support/sender.js';
import { sleep } from '../support/wait.js';
import { now } from './clock.js';
import { EncryptRun } from './encrypt-run.js';
import { roleOf } from './handlers.js';
import { KeyRollout } from './key-rollout.js';
import { Replica } from './replica.js';
import { readDump, readLogs, readTables } from './stored.js';

/** How long anything may take, beyond a lease. Crash isolation alone can take 10 s. */
export const PATIENCE_MS = 15_000;
// A worker polls five times a second, so a job that has not started by then is waiting for something.
const POLL_MS = 350;

async function request(url, init) {
  try {
    const response = await fetch(url, init);
    const text = await response.text();
    const isJson = /^application\/json\b/.test(response.headers.get('content-type'));
    return { status: response.status, text, body: isJson ? JSON.parse(text) : undefined };
  } catch {
    return { status: 'none' };
  }
}

export class World {
  /** Each call of a handler: `{ id, role, name, jobs, replica, startedAt, endedAt, how, gate, reported, places }`. */
  calls = [];
  /** `{ document, edition, body, sentAt, answeredAt, answer }` */
  deliveries = [];
  /** The app's own emits: `{ type, payload, key, group, via, sentAt, answeredAt, answer }`. */
  emits = [];
  /** The app's own calls of `schedule` and `unschedule`: `{ key, payload, delayMs, via, sentAt, answeredAt, answer }`. */
  timerCalls = [];
  /** Operators' requests: `{ verb, fields, previewedAt, preview, sentAt, answeredAt, answer }`. */
  actions = [];
  /** Previews that nobody has confirmed yet. */
  previews = [];
  /** The faults that have struck: `{ kind, replica, at, text }`. */
  faults = [];
  /** The runs of `encrypt`. `hadCommonKey` says that both replicas encrypted with a run's key from its start to its end. */
  encryptRuns = [];
  /** What the database held while all its rows should have been encrypted: `{ path, text }`. */
  scans = [];
  /** The answers that a viewer got at the end, if the scenario has a viewer. */
  shownToViewer;
  logs = [];
  /** Processes that ended by themselves. */
  crashes = 0;
  /** Every event that the API has listed, as it was first seen. */
  firstSeen = new Map();
  /** The latest listing of events with their jobs, oldest first. */
  events = [];
  /** Each listing that differed from the one before it: `{ at, events }`. All that it shows was committed by `at`. */
  listings = [];
  /** By role: a verdict for its calls, or the gate at which they wait. */
  moods = {};
  /** Requests that have had no answer yet: `{ replica, path }`. */
  unanswered = new Set();
  openedAt = now();
  /** A fault that waits for its statement. */
  armed;
  #lab;
  #database;

  constructor(lab, { roles, startsWithKey }, leaseSeconds) {
    this.#lab = lab;
    this.keys = new KeyRollout(startsWithKey);
    this.settings = { leaseSeconds, groupTimeoutSeconds: 2 };
    /** By role. `earlier` has the names that it had before. */
    this.handlers = Object.fromEntries(roles.map((role) => [role, { role, name: role, formerly: [], earlier: [] }]));
    const hooks = {
      onMessage: (replica, message) => this.#onMessage(replica, message),
      onAnswer: (replica, answer) => this.#onAnswer(replica, answer),
      onLine: (line) => this.logs.push(line),
      onStop: (replica) => this.#endCallsOf(replica),
      onExit: (replica, signal) => {
        if (signal !== 'SIGKILL') this.crashes++;
        this.#endCallsOf(replica);
      },
    };
    this.replicas = [new Replica(lab.processes, hooks), new Replica(lab.processes, hooks)];
  }

  async open() {
    this.#database = await this.#lab.copyDatabase();
    await Promise.all(this.replicas.map((replica) => this.start(replica)));
  }

  async close() {
    this.armed = undefined;
    await this.openEncryptRun?.kill();
    await Promise.allSettled(this.replicas.map((replica) => replica.stop()));
    await this.#database?.drop();
  }

  start(replica) {
    const { current, previous } = this.keys.of(this.replicas.indexOf(replica));
    // JSON would turn `undefined` in a list into null. The inbox takes an empty key as no key.
    const encryptionKeys = [current ?? '', previous ?? ''];
    const options = { databaseUrl: this.#database.url, encryptionKeys, ...this.settings };
    return replica.start(options, Object.values(this.handlers));
  }

  get openEncryptRun() {
    return this.encryptRuns.find(({ result }) => !result);
  }

  /** Starts `encrypt` with this replica's keys, unless a run is open. `EncryptRun.advance` explains `stop`. */
  async encrypt(replica, stop) {
    let run = this.openEncryptRun;
    if (!run) {
      run = Object.assign(new EncryptRun(this.keys.of(replica)), { hadCommonKey: true });
      await run.start(this.#lab.processes.build, this.#database.url);
      this.encryptRuns.push(run);
    }
    run.hadCommonKey &&= run.keys.current === this.keys.common;
    await run.advance(stop);
    if (!run.hadCommonKey || run.result?.code !== 0) return;
    this.keys.encryptedWith = run.keys.current;
    await this.scan();
  }

  /** Notes what the database holds, if all its rows should be encrypted. */
  async scan({ withDump } = {}) {
    if (!this.keys.encryptedWith) return;
    const { url } = this.#database;
    for (const found of [...(await readTables(url)), ...(withDump ? await readDump(url) : [])])
      if (!this.scans.some(({ text }) => text === found.text)) this.scans.push(found);
  }

  /** Ends any fault, so that both replicas run. */
  async heal() {
    this.armed = undefined;
    for (const replica of this.replicas) {
      replica.thaw();
      if (replica.state === 'down') await replica.kill().then(() => this.start(replica));
    }
  }

  #onMessage(replica, { kind, at, ...message }) {
    const call = this.calls.findLast(({ id }) => id === message.id);
    if (kind === 'call') this.calls.push({ ...message, replica, startedAt: at });
    if (!call) return;
    if (kind === 'end') this.#end(call, { at, ...message });
    if (kind === 'parts') call.places = message.places;
    if (kind === 'onError') call.reported = message.outcome;
    if (kind === 'gate' && !call.endedAt) this.#answerGate(Object.assign(call, { gate: message.gate }));
  }

  #end(call, { at, ...ending }) {
    call.endedAt = Math.min(at, call.endedAt ?? at);
    Object.assign(call, ending, { gate: undefined });
  }

  /** A call can outlive its inbox, but then it holds no lease. */
  #endCallsOf(replica) {
    for (const call of this.calls)
      if (call.replica === replica && !call.endedAt) this.#end(call, { at: now(), how: 'left' });
  }

  #answerGate(call) {
    const mood = this.moods[call.role] ?? 'work';
    if (!call.gate || mood === `wait ${call.gate} writing`) return;
    call.gate = undefined;
    call.replica.send({ kind: 'verdict', id: call.id, verdict: mood });
  }

  setMood(role, mood) {
    this.moods[role] = mood;
    for (const call of this.calls) this.#answerGate(call);
  }

  #onAnswer(replica, { text, wasInTransaction, inTransaction, lose }) {
    const { armed } = this;
    const isIdle = this.#lab.idleStatements.has(text) && !wasInTransaction && !inTransaction;
    if (armed?.replica !== replica || (isIdle && !armed.idleToo)) return;
    if ((armed.kind === 'lose answer' && inTransaction) || --armed.statements > 0) return;
    this.strike(armed.kind, replica, text, lose);
  }

  strike(kind, replica, text, lose) {
    this.armed = undefined;
    this.faults.push({ kind, replica, at: now(), text });
    if (kind === 'freeze') return replica.freeze();
    lose?.();
    if (kind === 'kill') void replica.kill();
  }

  /** The replica that a step's request goes to. A fault that is armed needs requests to strike at. */
  replicaFor(index = 0) {
    return this.armed?.replica ?? [this.replicas[index], ...this.replicas].find(({ state }) => state === 'up');
  }

  /** A replica that no fault is aimed at. */
  get healthy() {
    return this.replicas.find((replica) => replica.state === 'up' && replica !== this.armed?.replica);
  }

  /**
   * Sends a request, and notes its times and its answer in `record`. While a replica is frozen, this may return
   * before the answer comes, as the next step must not wait for the thaw.
   */
  async send(replica, url, init, record = {}) {
    const entry = { replica, path: new URL(url).pathname };
    this.unanswered.add(entry);
    record.sentAt ??= now();
    const answered = request(url, init).then((answer) => {
      this.unanswered.delete(entry);
      Object.assign(record, { answer, answeredAt: now() });
    });
    const startedAt = now();
    while (this.unanswered.has(entry) && replica.state !== 'frozen') {
      if (now() - startedAt > (this.replicas.some(({ state }) => state === 'frozen') ? 1_500 : PATIENCE_MS)) break;
      await Promise.race([answered, sleep(50)]);
    }
    return this.unanswered.has(entry) ? undefined : record.answer;
  }

  api(path, body, replica = this.healthy, record = {}) {
    const init = { headers: { authorization: `Bearer ${TOKEN}` }, method: body ? 'POST' : 'GET' };
    return this.send(replica, `${replica.adminUrl}/api${path}`, { ...init, body: JSON.stringify(body) }, record);
  }

  /** Reads the events and their jobs again. Returns whether the API gave them. */
  async look() {
    const answer = await this.api('/events?limit=1000');
    if (answer?.status !== 200) return false;
    const events = answer.body.items.reverse();
    if (!isDeepStrictEqual(events, this.events)) this.listings.push({ at: now(), events });
    this.events = events;
    for (const event of this.events) if (!this.firstSeen.has(event.id)) this.firstSeen.set(event.id, event);
    return true;
  }

  get jobs() {
    return this.events.flatMap(({ jobs }) => jobs);
  }

  callsOf({ eventId, handler }) {
    return this.calls.filter(
      ({ role, jobs }) => roleOf(handler) === role && jobs.some((job) => job.eventId === eventId),
    );
  }

  /** Gives the last step's jobs the time to run as far as they can, so that a list of steps means the same each time. */
  async settle() {
    const isBusy = (job) =>
      job.state === 'running'
        ? !this.callsOf(job).some(({ gate }) => gate)
        : job.state === 'pending' && !(Date.parse(job.dueAt) > Date.now() + POLL_MS);
    const startedAt = now();
    let changedAt = startedAt;
    let before;
    while ((await this.look()) && now() - startedAt < 2_000) {
      const jobs = JSON.stringify(this.jobs);
      const waitMs = this.jobs.some(isBusy) ? POLL_MS : 0;
      // A listing can show a job as done and still lack the events that it emitted, so two listings must agree.
      if (jobs !== before) changedAt = now();
      else if (now() - changedAt >= waitMs) return;
      before = jobs;
      if (waitMs > 0) await sleep(60);
    }
  }

  effects() {
    return query(this.#database.url, 'select *, event_id as "eventId" from effects order by n');
  }

  /** From the table itself, so that a log counts even if the API does not show it. */
  storedLogs() {
    return readLogs(this.#database.url, this.#lab.processes.build, this.keys.all);
  }
}
