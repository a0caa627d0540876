export const VARIANTS = [
  ["mev", "uncentred"],
  ["mev_centred", "centred"],
  ["mev_truncated_svd", "truncated SVD"],
];

const NAMES = Object.fromEntries([
  ["anisotropy", "anisotropy"],
  ["self_similarity", "self-similarity"],
  ["intra_similarity", "intra-sentence similarity"],
  ...VARIANTS.map(([column, variant]) => [column, `MEV (${variant})`]),
]);

/** @type {(column: string) => string} A saved chart has only this to say which MEV it shows. */
export const measureName = (column) => NAMES[column] ?? `adjusted ${NAMES[column.replace("_adjusted", "")]}`;
