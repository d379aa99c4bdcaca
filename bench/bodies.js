// Made-up extraction results. Each shape gives templates with a hole, which gets a fresh id for each request.
import { randomBytes, randomUUID } from 'node:crypto';

export const HOLE = '@@HOLE@@';

const LATIN =
  'invoice total supplier net amount due tax rental income schedule partnership deduction interest wages account street'.split(
    ' ',
  );
const WORLD = 'Größe Überweisung société échéance 請求書 合計金額 счёт налог فاتورة ₹ € año İstanbul 📄'.split(' ');

const below = (limit) => Math.floor(Math.random() * limit);
const phrase = (words, count) => Array.from({ length: count }, () => words[below(words.length)]).join(' ');
const times = (count, make) => Array.from({ length: Math.max(1, Math.round(count)) }, (_, index) => make(index));

const field = (words) => ({
  name: phrase(LATIN, 2).replace(' ', '_'),
  value: below(2) ? below(10_000_000) / 100 : phrase(words, 4),
  confidence: below(1000) / 1000,
  page: below(40),
  box: [below(600), below(800), below(600), below(800)],
});

function portal(bytes, words = LATIN, indent = 0) {
  const fieldBytes =
    JSON.stringify(
      times(50, () => field(words)),
      null,
      indent,
    ).length / 50;
  const payload = {
    _id: randomBytes(12).toString('hex'),
    eventId: HOLE,
    status: 'Processed',
    metadata: { fileName: `${phrase(words, 2)}.pdf`, customer: below(1000) },
    fields: times((bytes - 150) / fieldBytes, () => field(words)),
  };
  return JSON.stringify(payload, null, indent);
}

function run(rows) {
  const records = times(rows, () => ({
    document_id: randomUUID(),
    filename: `${phrase(LATIN, 2)}.pdf`,
    data: { vendor_name: phrase(LATIN, 3), total_amount: below(10_000_000) / 100, iban: null },
  }));
  return JSON.stringify({
    event: 'run.completed',
    delivery_id: HOLE,
    timestamp: new Date(),
    data: { status: 'completed', records },
  });
}

const PARTS_PER_GROUP = 12;
let groupId;

/** Closes the string that the hole is in, to add a group's fields after it. */
function groupPart(serial) {
  const index = serial % PARTS_PER_GROUP;
  if (index === 0) groupId = randomUUID();
  return `${randomUUID()}","extractionGroupIndex":${index},"extractionGroupTotal":${PARTS_PER_GROUP},"extractionGroupId":"${groupId}`;
}

/** `mostPerSecond` says how many requests to sign beforehand. `warmUpEvents` replaces the usual length of a warm-up. */
export const SHAPES = {
  small: { templates: () => times(5_000, () => portal(1_000)), mostPerSecond: 40_000 },
  large: { templates: () => times(100, () => portal(100_000)), mostPerSecond: 3_000, warmUpEvents: 600 },
  parts: { templates: () => times(5_000, () => portal(900)), fill: groupPart, mostPerSecond: 30_000 },
  runs: { source: 'talonic', templates: () => times(500, () => run(50)), mostPerSecond: 15_000 },
  pretty: { templates: () => times(1_000, () => portal(3_000, WORLD, 2)), mostPerSecond: 25_000 },
  mixed: {
    templates: () => times(1_000, (n) => portal(n % 500 === 0 ? 2_000_000 : n % 20 === 0 ? 50_000 : 1_000)),
    mostPerSecond: 15_000,
  },
};

export const portalOfSize = portal;
