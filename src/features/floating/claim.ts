/** An IPv4 address that one of some nodes should hold. */
export interface Claim {
  readonly address: string;
  /** Node names, in the order in which they take a free address. Each hears from the holder twice a second. */
  readonly candidates: readonly string[];
  /** Whether this node could serve the address now. */
  readonly fit: boolean;
  /** It should move soon rather than outlast a restart: its life is shorter, and a daemon that stops hands it over. */
  readonly eager?: boolean;
}

/** What a fit candidate knows of an address. */
export type Standing =
  | { readonly is: 'here' }
  | { readonly is: 'elsewhere'; readonly holder: string }
  /** It is free or about to be, or its holder's daemon is restarting. */
  | { readonly is: 'moving' }
  /** A host has long answered for it, and no node says that it is the one. */
  | { readonly is: 'taken'; readonly mac: string }
  /** This node reaches too few witnesses to take it. */
  | { readonly is: 'cut-off' }
  /** It is in none of this host's networks, or is one of the host's own addresses. */
  | { readonly is: 'off-link' };
