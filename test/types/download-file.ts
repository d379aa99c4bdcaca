import { downloadFile } from '../../src/recipes/index.js';

downloadFile({ dir: process.env.DIR, handle: (file) => file.path satisfies string }).with({ dir: 'other' });

downloadFile({
  save: (stream, file, event, { signal }) => [stream.read(), file.name, event.payload.downloadUrl, signal.aborted],
  handle(file) {
    file.bytes satisfies number;
    // @ts-expect-error The file is not on the disk.
    file.path;
  },
}).with({ save: (stream) => stream.toArray() });

// @ts-expect-error The file has only one place to go.
downloadFile({ dir: 'files', save() {} });
