# Goes before the scripts of sound cards and IIO devices.
# This kernel would now and then run ordinary threads ahead of the drivers' and the plan's.
mount -t debugfs debugfs /sys/kernel/debug
echo 0 >/sys/kernel/debug/sched/fair_server/cpu0/runtime
refused() { enter $1 && shift && { "$@" 2>stderr || echo $? >status; }; }
# Runs the unit of a plan until it has written a row to a file.
serve() {
    /usr/bin/install -D -m 755 /usr/bin/$1 /opt/qstream/$1
    /usr/bin/install -m 644 /in/$1.service /etc/systemd/system/
    systemctl daemon-reload
    systemctl start $1 || { cat /out/$1.err; exit 1; }
    await "[ \$(wc -l </var/lib/qstream/$1/$2) -ge 2 ]"
    systemctl stop $1
    systemctl show --value -p Result $1 >result
}
