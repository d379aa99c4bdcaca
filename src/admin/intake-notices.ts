export { refusalNotice } from './attention/sources.js';
