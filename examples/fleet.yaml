# Three servers and two workers. See docs/fleet.md.
#
#   holdfast fleet apply -f fleet.yaml --dry-run
#   holdfast fleet apply -f fleet.yaml
hosts:
  # `ssh` is what you would type after "ssh". A user other than root needs sudo.
  - { ssh: root@192.0.2.11, role: server }
  - { ssh: root@192.0.2.12, role: server }
  - { ssh: root@192.0.2.13, role: server }
  - { ssh: "ssh://admin@192.0.2.21:2222", role: worker }
  - ssh: oslo-1 # an alias from ~/.ssh/config
    role: worker
    config: # for this host alone
      node:
        labels: { site: oslo }

# For every host, with the keys of config.yaml.
config:
  clusterName: edge
  # api: { virtualAddress: 192.0.2.10 }

# For hosts with no internet: a file from "holdfast components bundle".
# bundle: holdfast-components.tar.gz
