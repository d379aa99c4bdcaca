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
    invariant: '6: an action changes only what its preview counted',
    when: 'when jobs are replayed after the preview',
    roles: ['wait', 'remind'],
    steps: [
      { do: 'deliver', document: 'd5' },
      { do: 'cancel' },
      { do: 'deliver', document: 'd4' },
      { do: 'replay', state: 'cancelled', later: true },
      { do: 'cancel', later: true },
      { do: 'replay', state: 'cancelled', later: true },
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
    invariant: '7: a job that an erasure ends stays on record',
    when: 'when the erasure is forced',
    roles: ['split'],
    steps: [
      { do: 'lose answer', statements: 2 },
      { do: 'deliver', document: 'd5' },
      { do: 'answer', role: 'split', mood: 'die' },
      { do: 'erase', containing: 'cust_bob', force: true, later: true },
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
];
