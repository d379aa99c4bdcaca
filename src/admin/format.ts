// How the dashboard and the commands both put things into words.

type Moment = Date | string;

export { formatCount, plural } from '../runtime/counts.js';

export const formatTime = (time: Moment) => `${new Date(time).toISOString().slice(0, 19).replace('T', ' ')}Z`;

export function formatAge(time: Moment): string {
  const seconds = (Date.now() - new Date(time).getTime()) / 1000;
  const size = Math.abs(seconds);
  if (size < 1) return 'now';
  const [unit, length] =
    size < 60 ? ['s', 1] : size < 3_600 ? ['min', 60] : size < 172_800 ? ['h', 3_600] : ['days', 86_400];
  // A timer that was set for three days a moment ago is still three days away.
  const amount = `${(seconds > 0 ? Math.floor : Math.round)(size / length)} ${unit}`;
  return seconds > 0 ? `${amount} ago` : `in ${amount}`;
}

export function formatSize(bytes: number): string {
  if (bytes < 1_000) return `${bytes} B`;
  return bytes < 1_000_000 ? `${(bytes / 1_000).toFixed(1)} KB` : `${(bytes / 1_000_000).toFixed(1)} MB`;
}

export const formatIssue = ({ path, message }: { path: string; message: string }) =>
  path ? `${path}: ${message}` : message;
