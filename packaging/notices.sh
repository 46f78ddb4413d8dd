# A node runs its own copy of holdfast, so the package only ever has something to say.
is_node() {
  [ -e /var/lib/holdfast/node.json ]
}

# The argument is empty at a first install.
after_install() {
  if [ -n "$1" ] || is_node; then
    # On a node, plain "holdfast" is the link in /usr/local/bin, which runs the cluster's release.
    echo 'Nothing was restarted: a cluster keeps the release of holdfast that it runs.'
    echo 'To upgrade the cluster, install this package on one server, and run there, with the full path:'
    echo '  sudo /usr/bin/holdfast upgrade --self'
  else
    echo 'Nothing was started. To make this host a node, run "sudo holdfast init" or "sudo holdfast join".'
  fi
}

after_removal() {
  if is_node; then
    echo 'This host is still a node, and runs its own copy of holdfast. To remove that too:'
    echo '  sudo /var/lib/holdfast/releases/current/bin/holdfast reset'
  fi
}
