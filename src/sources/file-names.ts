/** The extensions of the files that people send for processing, the most common first. */
export const DOCUMENT_EXTENSIONS = (
  'pdf zip png jpg jpeg tif tiff xlsx xls csv docx doc eml xml ' +
  'bmp gif heic html json msg ods odt ppt pptx rtf tsv txt webp xlsb xlsm'
).split(' ');

const ENDINGS = new Set(DOCUMENT_EXTENSIONS);
const MAX_STEM_LENGTH = 500;
const MAX_DEPTH = 8;

function isDocumentName(text: string): boolean {
  const dot = text.lastIndexOf('.');
  // An ending alone would also match a token with dots. A URL may have a secret before its ending.
  return (
    dot > 0 && dot <= MAX_STEM_LENGTH && ENDINGS.has(text.slice(dot + 1).toLowerCase()) && !/:\/\/|[\n\r]/.test(text)
  );
}

// This runs for every delivery, and `flatMap` is slow in V8. So it fills one array.
function collect(value: unknown, depth: number, names: string[]): string[] {
  if (depth > MAX_DEPTH) return names;
  if (typeof value === 'object') for (const each of Object.values(value ?? {})) collect(each, depth + 1, names);
  if (typeof value !== 'string') return names;
  if (isDocumentName(value.trim())) names.push(value);
  else if (/^\s*(\{\s*"|\[\s*["{])/.test(value)) {
    try {
      // A value that was uploaded as a field of a form is JSON inside a string.
      collect(JSON.parse(value), depth + 1, names);
    } catch {}
  }
  return names;
}

/** The texts in a JSON value that look like the names of files. Other values may be secrets, and are left out. */
export const fileNamesIn = (value: unknown): string[] => collect(value, 0, []);
