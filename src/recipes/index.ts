export { downloadFile } from './download-file/index.js';
export type {
  DownloadedFile,
  DownloadFileOptions,
  DownloadStreamOptions,
  IncomingFile,
  SavedFile,
} from './download-file/options.js';
export { type ForwardOptions, forward } from './forward.js';
export { type Alert, type NotifyOptions, notify } from './notify/index.js';
export type { BatchRecipe, Recipe } from './recipe.js';
export { type SaveRecordsOptions, saveRecords } from './save-records/index.js';
export { type Extraction, type FetchExtractionOptions, fetchExtraction } from './talonic/fetch-extraction.js';
export { type RetryExtractionOptions, retryExtraction } from './talonic/retry-extraction.js';
