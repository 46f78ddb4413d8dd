const { features } = require('tsx/cjs/api').require('./src/app/features.ts', __filename);

// A folder may import only from the folders after it.
const layers = ['app', 'lab', 'features', 'runtime', 'model', 'base'];
const listed = features.filter(({ name }) => name !== 'lab');
const anyOf = (names) => `(${names.map((name) => name.replaceAll('.', '\\.')).join('|')})`;
const folders = (some) => `^src/features/${anyOf(some.map(({ name }) => name))}/`;
const TESTS = '\\.test\\.ts$';

const rules = [
  { name: 'unresolved', from: {}, to: { couldNotResolve: true } },
  {
    name: 'unknown-folder',
    from: { path: '^src/', pathNot: `^src/${anyOf(layers)}/` },
    to: {},
  },
  {
    name: 'feature-not-listed',
    from: { path: '^src/features/', pathNot: folders(listed) },
    to: {},
  },
  ...layers.slice(1).map((layer, index) => ({
    name: `${layer}-imports-upward`,
    from: { path: `^src/${layer}/`, pathNot: TESTS },
    to: { path: `^src/${anyOf(layers.slice(0, index + 1))}/` },
  })),
  ...listed.flatMap(({ name, shares = [] }, index) => [
    {
      name: `${name}-imports-a-later-feature`,
      from: { path: `^src/features/${name}/`, pathNot: TESTS },
      to: { path: '^src/features/', pathNot: folders(listed.slice(0, index + 1)) },
    },
    {
      name: `${name}-does-not-share-this`,
      from: { path: '^src/', pathNot: [`^src/features/${name}/`, '^src/app/json-shapes\\.ts$', TESTS] },
      to: { path: `^src/features/${name}/(?!${anyOf(['feature.ts', 'routes.ts', ...shares])}$)` },
    },
  ]),
  {
    name: 'a-feature-file-imports-only-types',
    from: { path: '^src/.*/feature\\.ts$' },
    to: { dependencyTypesNot: ['type-only', 'dynamic-import'] },
  },
  { name: 'no-re-exports', from: { path: '^src/' }, to: { dependencyTypes: ['export'] } },
  { name: 'source-imports-tests', from: { path: '^src/', pathNot: TESTS }, to: { path: '^(test|bench|scripts)/' } },
  {
    name: 'cycle',
    from: { path: '^src/' },
    to: { circular: true, viaOnly: { dependencyTypesNot: ['type-only', 'dynamic-import'] } },
  },
];

module.exports = {
  forbidden: rules.map((rule) => ({ ...rule, severity: 'error' })),
  options: {
    doNotFollow: 'node_modules',
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'require', 'node', 'default'] },
  },
};
