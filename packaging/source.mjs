/** Imports a file of src/. The loader is imported late, since a fresh checkout has no libraries at first. */
export async function importSource(path) {
  const { tsImport } = await import('tsx/esm/api');
  return tsImport(`../src/${path}`, import.meta.url);
}
