import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { findProgram } from './programs.js';
import { tempFolder } from './storage.js';

export const HAS_OPENSSL = Boolean(findProgram('openssl'));

/** A private CA that issues certificates for localhost. */
export function makeAuthority() {
  const folder = tempFolder();
  const make = (name, ...more) => {
    const files = { certFile: join(folder, `${name}.crt`), keyFile: join(folder, `${name}.key`) };
    const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', files.keyFile];
    execFileSync(
      'openssl',
      ['req', '-x509', '-days', '2', '-subj', `/CN=${name}`, '-out', files.certFile, ...key, ...more],
      { stdio: 'ignore' },
    );
    return { ...files, cert: readFileSync(files.certFile), key: readFileSync(files.keyFile) };
  };
  const ca = make('authority');
  const extensions = ['-addext', 'subjectAltName=DNS:localhost,IP:127.0.0.1', '-addext', 'basicConstraints=CA:false'];
  return { folder, ca, issue: (name) => make(name, '-CA', ca.certFile, '-CAkey', ca.keyFile, ...extensions) };
}
