import { randomBytes } from 'node:crypto';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { PassThrough } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import { finished, pipeline } from 'node:stream/promises';
import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { downloadFile } from 'webhook-inbox/recipes';
import { gate, startInbox, startMock } from '../support/inbox.js';
import { eventually } from '../support/wait.js';

const OPTIONS = { allowHttp: true, allowAddresses: ['127.0.0.1'], maxAttempts: 1 };
const CUT_OFF = { state: 'dead', message: 'The download failed: ECONNRESET.' };
const TOO_LARGE = { state: 'dead', message: expect.stringContaining('larger than maxBytes') };

const ANSWERS = {
  whole: (response) => response.setHeader('content-type', 'application/pdf').end('content'),
  cut: (response) => response.writeHead(200, { 'content-length': 50 }).write('half', () => response.destroy()),
  endless: (response) => response.write(Buffer.alloc(200)),
  stalled: (response) => response.write('half'),
};

/** Sends an event for each of the names. `open()` counts the answers that the server has not finished or lost. */
async function start(names, options, answers = ANSWERS) {
  const open = new Set();
  const { url } = await startMock((request, response) => {
    open.add(response.on('close', () => open.delete(response)));
    answers[request.url.slice(1)](response);
  });
  const handled = [];
  const handle = (file) => handled.push(file);
  const inbox = await startInbox({
    handlers: { files: downloadFile({ ...OPTIONS, maxBytes: 100, handle, ...options }) },
  });
  for (const name of names) await inbox.send({ downloadUrl: `${url}/${name}` });
  return { ...inbox, handled, open: () => open.size };
}

test('save gets the bytes, the file, the event and the context, and then handle gets the size', async () => {
  let saved;
  const inbox = await start(['whole'], {
    async save(stream, file, event, { attempt }) {
      saved = { content: await text(stream), file, eventId: event.id, attempt };
    },
  });

  const [{ state, eventId }] = await inbox.settled();
  const file = { name: `${eventId}-whole`, contentType: 'application/pdf' };
  expect({ state, saved }).toEqual({ state: 'done', saved: { content: 'content', file, eventId, attempt: 1 } });
  expect(inbox.handled).toEqual([{ ...file, bytes: 7 }]);
});

test.each([
  ['passes on', (error) => Promise.reject(error)],
  ['swallows', () => {}],
  ['replaces', () => Promise.reject(new Error('The upload failed.'))],
])("a bad download never ends its stream, and fails the job if save %s the stream's error", async (_, onError) => {
  let ended = 0;
  const inbox = await start(['cut', 'endless'], { save: (stream) => buffer(stream).then(() => ended++, onError) });

  expect(await inbox.settled()).toMatchObject([CUT_OFF, TOO_LARGE]);
  expect({ ended, handled: inbox.handled }).toEqual({ ended: 0, handled: [] });
});

test('a save that never learns of the error still fails its job, before the timeout', { tags: 'slow' }, async () => {
  const inbox = await start(['cut', 'endless'], {
    save: (stream) => finished(stream.pipe(new PassThrough()).resume()),
  });

  expect(await inbox.settled()).toMatchObject([CUT_OFF, TOO_LARGE]);
});

test('the attempt lasts while save cleans up after a bad download', async () => {
  const [cleaning, cleaned] = [gate(), gate()];
  const inbox = await start(['cut'], {
    save: (stream) => buffer(stream).catch(() => Promise.all([cleaning.open(), cleaned.opened])),
  });
  await cleaning.opened;
  // A later job fails and is recorded, so the first job's failure would have been recorded too.
  await inbox.send({ downloadUrl: 'no URL' });
  await eventually(async () => (await inbox.api.items('/jobs?state=dead')).length > 0);

  expect(await inbox.api.items('/jobs?state=running')).toHaveLength(1);
  cleaned.open();
  expect((await inbox.settled())[0]).toMatchObject(CUT_OFF);
});

test.each([
  ['reads nothing', () => {}],
  ['reads only the first chunk', (stream) => stream[Symbol.asyncIterator]().next()],
  ['destroys the stream', (stream) => stream.destroy()],
])('a save that %s and returns fails the job, and the download stops', async (_, save) => {
  const inbox = await start(['stalled'], { save });

  expect(await inbox.settled()).toMatchObject([{ state: 'dead', message: expect.stringContaining('to its end') }]);
  expect(inbox.handled).toEqual([]);
  await eventually(() => inbox.open() === 0);
});

test('an upload that save does not await fails, and so does the job', async () => {
  let upload;
  const inbox = await start(['whole'], {
    save(stream) {
      upload = text(stream).catch(({ code }) => code);
    },
  });

  expect(await inbox.settled()).toMatchObject([{ state: 'dead', error: expect.stringContaining('FILE_NOT_READ') }]);
  expect(await upload).toBe('FILE_NOT_READ');
});

const refuse = () => {
  throw new Error('The bucket is full.');
};

test.each([
  ['before it reads', 'stalled', refuse],
  [
    'while it reads',
    'stalled',
    (stream) =>
      pipeline(stream, new PassThrough({ transform: (_, __, done) => done(new Error('The bucket is full.')) })),
  ],
  ['after it has read all', 'whole', (stream) => text(stream).then(refuse)],
])('a save that throws %s fails the job with its own error, and the download stops', async (_, name, save) => {
  const inbox = await start([name], { save });

  expect(await inbox.settled()).toMatchObject([{ state: 'dead', message: 'The bucket is full.' }]);
  await eventually(() => inbox.open() === 0);
});

test("the job's signal fails the stream of a save that hangs, and stops the download", { tags: 'slow' }, async () => {
  const called = gate();
  const inbox = await start(['stalled'], { save: (stream) => new Promise(() => called.open(stream)) });
  const stream = await called.opened;
  await inbox.api('/cancel', { handler: 'files', state: 'running' });

  await eventually(() => stream.errored && inbox.open() === 0);
  expect(await inbox.settled()).toMatchObject([{ state: 'cancelled' }]);
});

/** Resolves to the inbox's end of the answer for this path, once its headers have come. */
function responseFor(path) {
  return new Promise((resolve) => {
    const keep = ({ request, response }) => request.path === path && resolve(response);
    subscribe('http.client.response.finish', keep);
    onTestFinished(() => unsubscribe('http.client.response.finish', keep));
  });
}

test.each([
  ['has arrived whole', 7, (response) => response.complete],
  ['is still arriving', 20_000_000, (response) => response.readableLength > 0],
])('a save that pauses for a minute gets all of a file that %s', async (_, size, hasCome) => {
  const coming = responseFor('/file');
  async function save(stream) {
    const response = await coming;
    await eventually(() => hasCome(response));
    response.socket.emit('timeout');
    await buffer(stream);
  }
  const inbox = await start(['file'], { save, maxBytes: size }, { file: (answer) => answer.end(Buffer.alloc(size)) });

  expect(await inbox.settled()).toMatchObject([{ state: 'done' }]);
  expect(inbox.handled).toMatchObject([{ bytes: size }]);
});

test('a server that stays silent fails the download, also after a pause of save', async () => {
  const coming = responseFor('/stalled');
  async function save(stream) {
    const response = await coming;
    await eventually(() => response.readableLength > 0);
    response.socket.emit('timeout');
    const reading = buffer(stream).catch(() => {});
    await eventually(() => response.readableLength === 0);
    response.socket.emit('timeout');
    await reading;
  }
  const inbox = await start(['stalled'], { save });

  expect(await inbox.settled()).toMatchObject([{ state: 'dead', message: 'The download failed: ETIMEDOUT.' }]);
});

test('save is not called for an answer that is declared too large, or whose end cannot be told from a cut', async () => {
  const answers = {
    large: (response) => response.end(Buffer.alloc(101)),
    unframed: ({ socket }) => socket.end('HTTP/1.0 200 OK\r\n\r\nhalf'),
  };
  let calls = 0;
  const inbox = await start(Object.keys(answers), { save: () => calls++ }, answers);

  expect(await inbox.settled()).toMatchObject([TOO_LARGE, { message: expect.stringContaining('Content-Length') }]);
  expect(calls).toBe(0);
});

test('a .gz file that is longer than the look at its start arrives whole, and packed once', async () => {
  const packed = gzipSync(randomBytes(400_000));
  const labelled = (body) => (response) => response.setHeader('content-encoding', 'gzip').end(body);
  const answers = { 'once.gz': labelled(packed), 'twice.gz': labelled(gzipSync(packed)) };
  const same = [];
  const save = async (stream) => same.push(packed.equals(await buffer(stream)));
  await (await start(Object.keys(answers), { save, maxBytes: 500_000 }, answers)).settled();

  expect(same).toEqual([true, true]);
});

test.each(['identity', 'gzip'])(
  'a download in %s runs only a little ahead of a slow save',
  { tags: 'slow' },
  async (encoding) => {
    const MIB = 2 ** 20;
    // A gzip file may consist of many gzip files.
    const piece = encoding === 'gzip' ? gzipSync(randomBytes(MIB)) : randomBytes(MIB);
    let [sent, read, mostAhead] = [0, 0, 0];
    function* pieces() {
      for (; sent < 128 * MIB; sent += MIB) yield piece;
    }
    const large = (response) => pipeline(pieces, response.setHeader('content-encoding', encoding));
    async function save(stream) {
      for await (const chunk of stream) {
        read += chunk.length;
        mostAhead = Math.max(mostAhead, sent - read);
        // The server gets several turns for each chunk that is read.
        for (let turn = 0; turn < 4; turn++) await new Promise(setImmediate);
      }
    }
    const inbox = await start(['large'], { save, maxBytes: 256 * MIB }, { large });

    expect(await inbox.settled(80_000)).toMatchObject([{ state: 'done' }]);
    expect(read).toBe(128 * MIB);
    // The kernel's socket buffers hold most of this.
    expect(mostAhead).toBeLessThan(64 * MIB);
  },
);
