export { type DownloadedFile, type DownloadFileOptions, downloadFile } from './download-file.js';
export { type Extraction, type FetchExtractionOptions, fetchExtraction } from './fetch-extraction.js';
export { type ForwardOptions, forward } from './forward.js';
export { type SaveRecordsOptions, saveRecords } from './save-records.js';
