import type { Progress } from '../../../base/progress.ts';
import type { ComponentName, ExtraName } from '../../../model/config/components.ts';
import type { ProxySettings } from '../../../runtime/config/proxy.ts';
import type { Architecture } from '../../../runtime/store/catalogue.ts';

export interface SourceContext {
  /** An empty folder on the store's file system, removed afterwards. */
  readonly scratch: string;
  readonly architecture: Architecture;
  readonly progress: Progress;
  readonly signal?: AbortSignal | undefined;
  /** The config's. Unless it names a proxy, the environment's is used. */
  readonly proxy?: ProxySettings | undefined;
}

export interface Fetched {
  readonly version: string;
  readonly origin: string;
  /** What each file must hash to, where the source has not checked that itself. */
  readonly checksums?: Readonly<Record<string, string>> | undefined;
}

/** Puts a component's files in the folder's bin and images. `wanted` may be a minor version, or open. */
export type Source<Name = ComponentName | ExtraName> = (
  component: Name,
  wanted: string | undefined,
  folder: string,
) => Promise<Fetched>;
