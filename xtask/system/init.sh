#!/bin/busybox sh
# The guest's first process. If it fails, the kernel panics, and QEMU ends.
set -e
/bin/busybox --install -s /bin
export PATH=/usr/bin:/bin
mount -t devtmpfs devtmpfs /dev
mount -t proc proc /proc
mount -t sysfs sysfs /sys
chmod 1777 /out /tmp

# A user without privileges, for `su qstream -c COMMAND`.
printf '%s\n' root:x:0:0::/:/bin/sh qstream:x:100:100::/:/bin/sh >/etc/passwd
printf '%s\n' root:x:0: qstream:x:100: >/etc/group

depmod
modprobe -a virtio_pci virtio_blk comedi comedi_test

status=0
(cd /out && sh -ex /script </dev/null) || status=$?
echo $status >/status
# The status comes last, so that it vouches for the whole archive.
if [ -b /dev/vda ]; then
    tar -c -f /dev/vda -C / out status
else
    (stty raw && tar -c -C / out status >&0) <>/dev/ttyS1
fi
sync
reboot -f
