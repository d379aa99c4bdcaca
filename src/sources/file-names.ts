/** The extensions of the files that people send for processing, the most common first. */
export const DOCUMENT_EXTENSIONS = (
  'pdf zip png jpg jpeg tif tiff xlsx xls csv docx doc eml xml ' +
  'bmp gif heic html json msg ods odt ppt pptx rtf tsv txt webp xlsb xlsm'
).split(' ');

// An ending alone would also match a host name or a token with dots. A URL may have a secret before its ending.
const FILE_NAME = new RegExp(`^(?!.*://).{1,500}\\.(${DOCUMENT_EXTENSIONS.join('|')})$`, 'i');
const MAX_DEPTH = 8;

/** The texts in a JSON value that look like the names of files. Other values may be secrets, and are left out. */
export function fileNamesIn(value: unknown, depth = 0): string[] {
  if (depth > MAX_DEPTH) return [];
  if (typeof value === 'object') return Object.values(value ?? {}).flatMap((each) => fileNamesIn(each, depth + 1));
  if (typeof value !== 'string') return [];
  if (FILE_NAME.test(value.trim())) return [value];
  if (!/^\s*(\{\s*"|\[\s*["{])/.test(value)) return [];
  try {
    // A value that was uploaded as a field of a form is JSON inside a string.
    return fileNamesIn(JSON.parse(value), depth + 1);
  } catch {
    return [];
  }
}
