import { connect } from 'node:net';
import { onTestFinished } from 'vitest';
import { eventually } from './wait.js';

/** Starts a delivery by hand, for what an HTTP client would not do. The caller writes the body. */
export function openUpload(url, headers) {
  const socket = connect(new URL(url).port, '127.0.0.1');
  let received = '';
  socket
    .on('error', () => {})
    .on('data', (chunk) => {
      received += chunk;
    });
  onTestFinished(() => socket.destroy());
  const lines = Object.entries({ host: 'localhost', 'x-signature': '0'.repeat(64), ...headers }).map(
    ([name, value]) => `${name}: ${value}\r\n`,
  );
  socket.write(`POST /webhooks/portal HTTP/1.1\r\n${lines.join('')}\r\n`);
  return {
    socket,
    status: async (timeoutMs) => Number((await eventually(() => /^HTTP\/1.1 (\d+)/.exec(received), timeoutMs))[1]),
  };
}
