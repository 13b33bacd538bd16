# Starts systemd with the units in /etc/systemd/system. It has to be process 1, so it gets a
# namespace of its own.
mkdir -p /run /var/lib /var/tmp /etc/systemd/system/service.d /usr/lib/systemd
mount -t tmpfs tmpfs /run
mount -t cgroup2 cgroup2 /sys/fs/cgroup
[ ! -e /usr/bin/systemd-executor ] || cp /usr/bin/systemd-executor /usr/lib/systemd/
for target in default sysinit basic shutdown; do
    printf '[Unit]\nDefaultDependencies=no\n' >/etc/systemd/system/$target.target
done
# There is no journal.
printf '[Service]\nStandardOutput=append:/out/%%N.out\nStandardError=append:/out/%%N.err\n' \
    >/etc/systemd/system/service.d/output.conf
container=test unshare -p -f -m --mount-proc /usr/bin/systemd --log-target=console &
until [ -S /run/systemd/private ]; do sleep 0.2; done
manager=$(pidof systemd | tr ' ' '\n' | sort -n | head -n 1)

systemctl() { nsenter -t "$manager" -p -m /usr/bin/systemctl --no-pager "$@"; }
