// The files of an audit: what kind each is, and how a dropped folder is walked.

/** @typedef {{name: string, file: File}} NamedFile Its name holds its path within any folder that was dropped. */

/** @type {[string, RegExp][]} */
const FILE_KINDS = [
  ["config", /(\.(ya?ml|sh|bash|slurm|sbatch)|(^|[\\/])args\.json)$/i],
  ["index", /(^|\/)dataset_info\.json$/i],
  ["zip", /\.zip$/i],
  ["rows", /\.((nd)?jsonl?|[ct]sv|parquet|arrow|tar|tgz)(\.gz)?$/i],
];

/** @param {{name: string}} file */
export function kindOf({ name }) {
  return FILE_KINDS.find(([, pattern]) => pattern.test(name))?.[0] ?? "media";
}

/** @param {File} file */
export function named(file) {
  return { name: file.name, file };
}

/**
 * The files of a drop, with those in its folders. It stops once it has found more than `most`.
 * @param {File[]} files
 * @param {DataTransfer | null} drop
 * @param {number} most
 * @returns {Promise<NamedFile[]>}
 */
export async function withFolders(files, drop, most) {
  const entries = [...(drop?.items ?? [])].map((item) => item.webkitGetAsEntry());
  if (!entries.some((entry) => entry?.isDirectory)) return files.map(named);
  const found = [];
  while (entries.length && found.length <= most) {
    const entry = entries.pop();
    if (entry?.isFile) {
      const file = await new Promise((...ends) => /** @type {FileSystemFileEntry} */ (entry).file(...ends));
      found.push({ name: entry.fullPath.slice(1), file });
    } else if (entry && entry.name !== ".git") {
      await listInto(entries, /** @type {FileSystemDirectoryEntry} */ (entry).createReader());
    }
  }
  return found;
}

/**
 * A reader gives a folder's entries some at a time.
 * @param {(FileSystemEntry | null)[]} entries
 * @param {FileSystemDirectoryReader} reader
 */
async function listInto(entries, reader) {
  for (;;) {
    /** @type {FileSystemEntry[]} */
    const some = await new Promise((...ends) => reader.readEntries(...ends));
    if (!some.length) return;
    entries.push(...some);
  }
}
