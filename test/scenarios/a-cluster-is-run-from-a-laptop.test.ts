import { tell, useLab } from '../support/scenario.ts';

// blank1 is the laptop.
useLab({ servers: 3, workers: 1, blank: 1 });

tell('one config for the cluster', () => import('./one-config-for-the-cluster.story.ts'));
tell('values are tried, shown and followed', () => import('./values-are-tried-shown-and-followed.story.ts'));
tell('the API has one address', () => import('./the-api-has-one-address.story.ts'));
tell('a laptop runs the cluster', () => import('./a-laptop-runs-the-cluster.story.ts'));
