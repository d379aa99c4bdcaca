import { print } from './output.js';

const LABEL_WIDTH = 9;

/** Prints a label such as `warning`, with all lines of the text in a column beside it. */
export function printLabelled(label: string, text: string): void {
  print(label.padEnd(LABEL_WIDTH) + text.replaceAll('\n', `\n${' '.repeat(LABEL_WIDTH)}`));
}
