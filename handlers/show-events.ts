import { defineHandler } from 'webhook-inbox';

// A starter: it shows each event as it is handled. Replace it with handlers of your own.
export default defineHandler({
  on: '*',
  handle(event, { log }) {
    log.info({ type: event.type, bytes: event.rawBody.length }, 'handled an event');
  },
});
