# Process 1 of a node's new namespaces: builds the root file system, then becomes systemd.
# The hub sets NAME, FOLDER, SHARED, SHARED_AT, STORE, STORE_AT, RESOLVER, NODE_BINARY and CGROUPS.
set -eu
umask 022

# The host's /proc is still mounted, so this is the pid by which the hub can wire up the network.
read -r host_pid _ < /proc/self/stat
echo "$host_pid" >&3

root=$FOLDER/root
rm -rf "$FOLDER/work"
mkdir -p "$root" "$FOLDER/upper" "$FOLDER/work" "$FOLDER/var"
layers="lowerdir=/,upperdir=$FOLDER/upper,workdir=$FOLDER/work"
# Without "volatile", every power-off waits for a sync of the host's whole disk.
mount -t overlay -o "$layers,volatile" overlay "$root" || mount -t overlay -o "$layers" overlay "$root"
cd "$root"
# Everything below writes to relative paths, and must never reach the host's own files.
[ "$(stat -f -c %T .)" = overlayfs ]

install_system() {
  rm -rf etc/systemd/system etc/systemd/system-generators etc/systemd/*.conf.d etc/machine-id etc/hostname \
    etc/hosts etc/resolv.conf etc/fstab etc/crypttab etc/holdfast etc/kubernetes etc/cni etc/containerd \
    opt/cni opt/holdfast root/.kube usr/local/bin/holdfast usr/local/bin/kubectl
  mkdir -p etc/systemd/system etc/systemd/system-generators etc/systemd/journald.conf.d usr/local/bin root \
    ".$SHARED_AT" ".$STORE_AT"
  echo "$NAME" > etc/hostname
  printf '127.0.0.1\tlocalhost\n::1\tlocalhost\n127.0.1.1\t%s\n' "$NAME" > etc/hosts
  echo "nameserver $RESOLVER" > etc/resolv.conf
  tr -d - < /proc/sys/kernel/random/uuid > etc/machine-id
  : > etc/fstab
  printf '[Journal]\nReadKMsg=no\nAudit=no\nSystemMaxUse=64M\n' > etc/systemd/journald.conf.d/lab.conf
  ln -s "$SHARED_AT/bin/holdfast" "$SHARED_AT/bin/kubectl" usr/local/bin/

  # These touch the kernel or the devices that the host shares, or have no use in a node.
  for unit in systemd-binfmt.service proc-sys-fs-binfmt_misc.automount proc-sys-fs-binfmt_misc.mount \
    systemd-modules-load.service modprobe@.service kmod-static-nodes.service ldconfig.service \
    systemd-udevd.service systemd-udevd-control.socket systemd-udevd-kernel.socket systemd-udev-trigger.service \
    systemd-hwdb-update.service systemd-journal-catalog-update.service systemd-journald-audit.socket \
    systemd-tmpfiles-setup.service systemd-tmpfiles-setup-dev.service systemd-tmpfiles-setup-dev-early.service \
    systemd-remount-fs.service systemd-random-seed.service systemd-pstore.service systemd-firstboot.service \
    systemd-sysusers.service systemd-repart.service systemd-timesyncd.service systemd-update-utmp.service \
    systemd-update-utmp-runlevel.service getty.target console-getty.service timers.target swap.target \
    plymouth-start.service plymouth-read-write.service dev-hugepages.mount sys-fs-fuse-connections.mount \
    sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount; do
    echo "$unit"
  done | (cd etc/systemd/system && xargs touch)
  for generator in lib/systemd/system-generators/*; do
    : > "etc/systemd/system-generators/${generator##*/}"
  done

  (cd "$FOLDER/var" && mkdir -p lib log/journal cache tmp && chmod 1777 tmp && ln -sfn /run run && ln -sfn /run/lock lock)
  : > "$FOLDER/installed"
}
[ -e "$FOLDER/installed" ] || install_system

# containerd's overlay snapshots cannot sit on an overlay.
mount --bind "$FOLDER/var" var
mount --bind -o ro "$SHARED" ".$SHARED_AT"
mount --bind -o ro "$STORE" ".$STORE_AT"
case $NODE_BINARY in
  /usr/bin/node | /usr/local/bin/node) ;;
  *)
    rm -f usr/local/bin/node
    : > usr/local/bin/node
    mount --bind -o ro "$NODE_BINARY" usr/local/bin/node
    ;;
esac
mount -t tmpfs -o mode=1777 tmpfs tmp
mount -t tmpfs -o mode=755 tmpfs run
mkdir -p run/lock run/lab

mount -t tmpfs -o mode=755 tmpfs dev
mkdir dev/pts dev/shm dev/net
for device in 'null c 1 3' 'zero c 1 5' 'full c 1 7' 'random c 1 8' 'urandom c 1 9' 'tty c 5 0' 'net/tun c 10 200'; do
  mknod -m 666 dev/$device
done
mount -t devpts -o newinstance,ptmxmode=666,mode=620 devpts dev/pts
ln -s pts/ptmx dev/ptmx
# The kubelet insists on this file, and the real one is the host's.
ln -s null dev/kmsg

# Only the network's settings belong to the node. The rest are read-only, but for those that a kubelet or an
# operator expects to set: plain files stand in for them, and start from the host's values at each boot.
mount -t proc proc proc
echo "$NAME" > proc/sys/kernel/hostname
echo 0 > proc/sys/net/ipv4/ip_forward
mount --bind proc/sys/net proc/sys/net
mount --rbind proc/sys proc/sys
mount -o remount,bind,ro proc/sys
[ ! -e proc/sysrq-trigger ] || mount --bind -o ro proc/sysrq-trigger proc/sysrq-trigger
for setting in kernel/panic kernel/panic_on_oops kernel/keys/root_maxkeys kernel/keys/root_maxbytes \
  vm/overcommit_memory vm/panic_on_oom vm/swappiness vm/max_map_count \
  fs/inotify/max_user_instances fs/inotify/max_user_watches net/netfilter/nf_conntrack_max; do
  if [ -e "proc/sys/$setting" ]; then
    cat "proc/sys/$setting" > "run/lab/${setting##*/}"
    mount --bind "run/lab/${setting##*/}" "proc/sys/$setting"
  fi
done
cat proc/sys/kernel/random/uuid > run/lab/boot_id
mount --bind -o ro run/lab/boot_id proc/sys/kernel/random/boot_id

mount -t sysfs -o ro sysfs sys
# CGROUPS has "folder:controllers" for each hierarchy, and is empty on a host with cgroup v2 alone.
if [ -z "$CGROUPS" ]; then
  mount -t cgroup2 cgroup2 sys/fs/cgroup
else
  mount -t tmpfs -o mode=755 tmpfs sys/fs/cgroup
  for hierarchy in $CGROUPS; do
    at=sys/fs/cgroup/${hierarchy%%:*}
    controllers=${hierarchy#*:}
    mkdir "$at"
    case $controllers in
      '') mount -t cgroup2 cgroup2 "$at" ;;
      name=*) mount -t cgroup -o "none,$controllers" cgroup "$at" ;;
      *) mount -t cgroup -o "$controllers" cgroup "$at" ;;
    esac
    case $controllers in
      *,*) for alias in $(echo "$controllers" | tr , ' '); do ln -s "${at##*/}" "sys/fs/cgroup/$alias"; done ;;
    esac
  done
fi

pivot_root . run/lab
cd /
umount --lazy /run/lab
mount --make-rshared /

# The hub answers once the network is up.
read -r _ <&3
exec env -i container=holdfast-lab /lib/systemd/systemd --unit=multi-user.target 3>&-
