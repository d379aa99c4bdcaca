// What views get of the records that have fields for readers only. For a viewer, those fields are null.
import type * as z from 'zod';
import type * as wire from '../../wire/index.js';
import type * as data from '../page-data.js';

export type Attempt = z.output<typeof wire.Attempt>;
export type DeadGroup = z.output<typeof wire.DeadGroup>;
export type EventDetail = z.output<typeof wire.EventDetail>;
export type EventRow = z.output<typeof data.eventRow>;
export type GroupDetail = z.output<typeof data.group>;
export type HeldRow = z.output<typeof data.heldRow>;
export type Held = z.output<typeof wire.Held>;
export type Timeline = z.output<typeof wire.Timeline>;
export type TimelineItem = Timeline['items'][number];
