// What the sender sends. There are few documents and few customers, so that steps often meet the same ones.

export const CUSTOMERS = ['cust_ann', 'cust_bob', 'cust_cy'];
const [ANN, BOB, CY] = CUSTOMERS;

/** `amount` is JSON text, because JavaScript would round some of these numbers. `part` is a group and an index. */
export const DOCUMENTS = {
  d1: { customers: [ANN, BOB], account: 'A', amount: '1280.50', part: ['g1', 0] },
  d2: { customers: [ANN], account: 'A', amount: '900000000000000001', part: ['g1', 1] },
  d3: { customers: [BOB, CY], account: 'A', amount: '99999999999999.99', part: ['g1', 1] },
  d4: { customers: [ANN, CY], account: 'B', amount: '-7', part: ['g2', 0] },
  d5: { customers: [ANN, BOB], account: 'A', amount: '0.1', part: ['g2', 1] },
  d6: { customers: [CY], account: 'A', amount: '100000000000000000000', part: ['g3', 0] },
  d7: { customers: [BOB, ANN], account: 'A', amount: '12', part: ['g3', 1] },
  d8: { customers: [BOB], account: 'B', amount: '0', part: ['g1', 0] },
};

/** Only a delivery with the wrong signing key has this text. */
export const FORGED = 'forged_text';

/**
 * Every body, emitted payload, error message and log has this text. No id or key has it, because those stay readable.
 * The customers' names cannot do this job, since they are in the keys of emits.
 */
export const SECRET = 'ssn078051120';
export const withSecret = (payload) => ({ ...payload, ssn: SECRET });

/** Every document has this name for `find`. It is encrypted too, but a viewer may see it. */
export const FILE_NAME = 'taxreturn1040.pdf';

/** A customer's name together with its document, so that any copy of the name shows where it came from. */
export const markOf = (customer, label) => `${customer}#${label}.`;
export const customerIn = (mark) => mark.split('#')[0];

/** `corrected` has the dedupe key of `original` and other bytes. `invalid` fails the schema. */
export function bodyOf(document, edition) {
  const { customers, account, amount, part } = DOCUMENTS[document];
  const label = edition === 'invalid' || edition === 'forged' ? `${document}-${edition}` : document;
  const fields = {
    _id: label,
    eventId: label,
    status: edition === 'invalid' ? 404 : `Processed for ${SECRET}`,
    metadata: { fileName: FILE_NAME },
    extractionGroupId: part[0],
    extractionGroupIndex: part[1],
    extractionGroupTotal: 2,
    document: label,
    edition,
    // A conflict's difference shows this field.
    ssn: `${SECRET} ${edition}`,
    account,
    marks: edition === 'forged' ? [FORGED] : customers.map((customer) => markOf(customer, label)),
  };
  return `${JSON.stringify(fields).slice(0, -1)},"amount":${amount}}`;
}
