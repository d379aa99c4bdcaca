// Scenarios that the generator found, as it shrank them. Each once broke its `invariant`, and now runs as a test.
// While a fault is not yet fixed, mark it `isOpen`: its test then expects that invariant to break.
export const FOUND = [
  {
    invariant: '5: a handler that is not replayable commits once for each delivery',
    when: 'when a conflict of an earlier step is released',
    roles: ['approve', 'pay'],
    steps: [
      { do: 'deliver', document: 'd1' },
      { do: 'deliver again', document: 'd1', edition: 'corrected' },
      { do: 'release' },
    ],
  },
  {
    invariant: '5: a job that is cancelled during its call shows the attempt',
    when: 'when the job writes nothing',
    roles: ['quick'],
    steps: [
      { do: 'gate', role: 'quick', mood: 'wait before writing' },
      { do: 'deliver', document: 'd4' },
      { do: 'cancel', role: 'quick' },
    ],
  },
  {
    invariant: '7: erased text is gone, and does not come back',
    when: "when a group's job is running",
    roles: ['gather'],
    steps: [
      { do: 'gate', role: 'gather', mood: 'wait before writing' },
      { do: 'deliver', document: 'd3' },
      { do: 'deliver', document: 'd1' },
      { do: 'deliver', document: 'd4' },
      { do: 'erase', containing: 'cust_bob', force: true },
    ],
  },
  {
    invariant: '8: a crashed or frozen process does not stop the others',
    when: 'when a replica freezes inside an action',
    roles: ['quick', 'remind'],
    steps: [
      { do: 'deliver', document: 'd3' },
      { do: 'deliver', document: 'd1' },
      { do: 'deliver', document: 'd2' },
      { do: 'gate', role: 'quick', mood: 'wait after writing' },
      { do: 'erase one', event: 1, later: true },
      { do: 'freeze', statements: 9, replica: 1 },
      { do: 'erase one', event: 2 },
      { do: 'confirm' },
      { do: 'deliver', document: 'd5' },
    ],
  },
  {
    invariant: '8: a chain of events ends',
    when: 'when the emit of an alert is held',
    roles: ['triage'],
    steps: [
      { do: 'deliver a bad one', document: 'd1', edition: 'invalid' },
      { do: 'deliver a bad one', document: 'd4', edition: 'invalid' },
    ],
  },
  {
    invariant: "6: erasing one customer spares the other customers' rows",
    when: 'when they came in one delivery',
    roles: ['split'],
    steps: [
      { do: 'deliver to both', document: 'd5' },
      { do: 'deliver to both', document: 'd4' },
      { do: 'erase', containing: 'cust_bob' },
    ],
  },
  {
    invariant: '4: jobs with one serial key do not overlap',
    when: 'when a running job is cancelled',
    roles: ['serial'],
    steps: [
      { do: 'gate', role: 'serial', mood: 'wait before writing' },
      { do: 'deliver', document: 'd3' },
      { do: 'cancel', role: 'serial' },
      { do: 'deliver', document: 'd1' },
      { do: 'cancel' },
      { do: 'deliver', document: 'd5' },
    ],
  },
  {
    invariant: '7: a job that an erasure ends stays on record',
    when: 'when the erasure is forced',
    roles: ['wait', 'remind'],
    steps: [
      { do: 'deliver', document: 'd3' },
      { do: 'erase one', event: 2, force: true },
    ],
  },
  {
    invariant: '6: an action changes only what its preview counted',
    when: 'when a job that kept an event from being erased is cancelled',
    roles: ['wait', 'remind'],
    steps: [
      { do: 'deliver', document: 'd1' },
      { do: 'erase one', event: 2, force: true },
      { do: 'deliver', document: 'd3' },
      { do: 'erase one', event: 3, later: true },
      { do: 'cancel', event: 3, replica: 1 },
    ],
  },
  {
    invariant: '3: a call that committed is not reported as failed',
    when: 'when the answer to its commit is lost',
    roles: ['wait'],
    steps: [
      { do: 'lose answer', statements: 3 },
      { do: 'emit from the app', customer: 'cust_ann', via: 'api' },
      { do: 'deliver', document: 'd3' },
    ],
  },
  {
    invariant: '3: only a call or a crash counts as an attempt',
    when: 'when the answer to its claim is lost',
    roles: ['wait'],
    steps: [
      { do: 'lose answer', statements: 3 },
      { do: 'deliver', document: 'd3' },
      { do: 'deliver', document: 'd8' },
    ],
  },
  {
    invariant: '4: no tick is made before the first call of the previous tick has ended',
    when: 'when a running tick is cancelled',
    roles: ['clock'],
    steps: [
      { do: 'gate', role: 'clock', mood: 'wait before writing' },
      { do: 'wait' },
      { do: 'wait' },
      { do: 'cancel', state: 'running' },
      { do: 'wait' },
      { do: 'wait' },
    ],
  },
];
