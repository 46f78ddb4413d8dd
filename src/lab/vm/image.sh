# Builds the disk that every VM starts from, as disk.raw in the working folder. It runs in a mount namespace of its own.
# The lab sets MIRROR, KEYRING, SHARED_AT and STORE_AT.
set -eu
umask 022

packages=linux-image-amd64,grub-pc,systemd-sysv,systemd-resolved,udev,dbus,libpam-systemd,apparmor,kmod,e2fsprogs,fdisk
packages=$packages,openssh-server,iproute2,iptables,nftables,procps,curl,ca-certificates,less,zstd,nodejs
# A small initrd is quicker to make, and to unpack under emulation.
small_initrd='mkdir -p "$1/etc/initramfs-tools/conf.d" "$1/usr/share/initramfs-tools/modules.d"
  echo MODULES=list > "$1/etc/initramfs-tools/conf.d/lab"
  printf "virtio_pci\nvirtio_blk\next4\ncrc32c\n" > "$1/usr/share/initramfs-tools/modules.d/lab"'
mmdebstrap --quiet --mode=root --variant=minbase --include="$packages" --essential-hook="$small_initrd" \
  trixie root "deb [signed-by=$KEYRING] $MIRROR trixie main"

uuid=$(cat /proc/sys/kernel/random/uuid)
cd root
mkdir -p ".$SHARED_AT" ".$STORE_AT" etc/default/grub.d
ln -s "$SHARED_AT/bin/holdfast" "$SHARED_AT/bin/kubectl" usr/local/bin/
# Each VM is given its name at boot, and makes its own machine id.
rm -f etc/hostname
: > etc/machine-id
printf '127.0.0.1\tlocalhost\n::1\tlocalhost\n' > etc/hosts
ln -sf ../run/systemd/resolve/stub-resolv.conf etc/resolv.conf
from_host=trans=virtio,version=9p2000.L,msize=512000,ro
cat > etc/fstab <<END
UUID=$uuid / ext4 rw,discard,errors=remount-ro 0 1
shared $SHARED_AT 9p $from_host,cache=loose 0 0
store $STORE_AT 9p $from_host,cache=loose 0 0
network /etc/systemd/network 9p $from_host,x-systemd.before=systemd-networkd.service 0 0
END
cat > etc/default/grub.d/10-lab.cfg <<END
GRUB_TIMEOUT=0
GRUB_TERMINAL=console
GRUB_CMDLINE_LINUX="console=ttyS0,115200 net.ifnames=0"
END
# These are for desktop programs, and take an emulated processor a minute to compile.
find etc/apparmor.d -maxdepth 1 -type f -delete

# Commands come over a serial port that only the hub reaches, so they work whatever has been done to the network.
cat > etc/systemd/system/lab-access.service <<'END'
[Unit]
Description=Commands from the lab
Requires=dev-virtio\x2dports-lab.device
After=dev-virtio\x2dports-lab.device systemd-networkd.service systemd-logind.service
[Service]
ExecStart=/usr/sbin/sshd -i -f /dev/null -o PermitRootLogin=yes -o PermitEmptyPasswords=yes -o LoginGraceTime=0 -o MaxSessions=100
StandardInput=file:/dev/virtio-ports/lab
StandardOutput=file:/dev/virtio-ports/lab
StandardError=journal
RuntimeDirectory=sshd
[Install]
WantedBy=multi-user.target
END
chroot . passwd --quiet --delete root
chroot . systemctl --quiet enable systemd-networkd.service lab-access.service
chroot . systemctl --quiet mask ssh.service ssh.socket timers.target getty.target systemd-networkd-wait-online.service
cd ..

truncate -s 12G root/disk.raw
echo 'start=2048,type=83,bootable' | chroot root sfdisk --quiet /disk.raw
mv root/disk.raw .
mkfs.ext4 -q -U "$uuid" -E offset=1048576 -d root disk.raw $((12 * 1024 - 1))M
loop=$(losetup --find --show --partscan disk.raw)
trap 'umount --recursive mnt || true; losetup --detach "$loop"' EXIT
# Some kernels read no partition table themselves.
[ -e "${loop}p1" ] || partx --add "$loop"
mkdir mnt
mount "${loop}p1" mnt
# GRUB gets a /dev with this disk alone, so that it cannot see the host's.
mount -t tmpfs tmpfs mnt/dev
cp -a /dev/null /dev/zero /dev/urandom "$loop" "${loop}p1" mnt/dev/
mkdir -p mnt/dev/disk/by-uuid
ln -s "${loop}p1" "mnt/dev/disk/by-uuid/$uuid"
mount -t proc -o ro proc mnt/proc
mount -t sysfs -o ro sysfs mnt/sys
chroot mnt grub-install --target=i386-pc "$loop"
chroot mnt update-grub
