// The ceiling: it verifies, validates and calls the handler, and stores nothing.
import { createServer } from 'node:http';
import { work } from '../work.js';
import { check } from './check.js';

createServer((request, response) => {
  const chunks = [];
  request.on('data', (chunk) => chunks.push(chunk));
  request.on('end', () => {
    const event = request.method === 'POST' && check(request.url.split('/')[2], request.headers, Buffer.concat(chunks));
    if (event) work('first', event.payload);
    response.statusCode = event || request.method === 'GET' ? 200 : 401;
    response.end('{"status":"accepted"}');
  });
}).listen(process.env.PORT, '127.0.0.1');
