import { types } from 'node:util';
import * as z from 'zod';

/** The rule for a function that reads a delivery. Intake does not await it, so a promise would be taken for its result. */
export const syncFunction = (notAFunction: string) =>
  z
    .custom((value) => typeof value === 'function', notAFunction)
    .refine(
      (value) => !types.isAsyncFunction(value),
      'must not be async, because the inbox does not wait for its result. Remove "async", and do slow work in a handler',
    );
