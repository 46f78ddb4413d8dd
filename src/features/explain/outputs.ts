import { headOf, tarStartsWith } from '../../base/file-head.ts';
import type { OutputKind } from '../../base/output-file.ts';
import { BUNDLE_PREFIX } from './bundle-layout.ts';

export const PAGE: OutputKind = {
  what: 'a page that holdfast explain wrote',
  isOwn: async (path) => /^<!doctype html>.*<title>Holdfast diagnosis<\/title>/s.test(`${await headOf(path)}`),
};

export const BUNDLE: OutputKind = {
  what: 'a holdfast bundle',
  isOwn: async (path) => tarStartsWith(await headOf(path), BUNDLE_PREFIX),
};
