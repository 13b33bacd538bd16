pins() { echo "$*" >/proc/pins; }
level() { await "grep -E '^(drive|float) $1 ' /proc/pins | tail -n 1 | grep -q '^$2'"; }
rows() { await "[ \$(wc -l <rows.csv) -gt $1 ]"; }
start() {
    enter $1 && pins clear && ln -s /usr/bin/pair plan
    ./plan --param chip=$2 --record recorded --report report.json 2>stderr &
    run=$!
    rows 1
}
finish() { stop && cat /proc/pins >journal; }
refused() { enter $1 && shift && ! "$@" 2>stderr; }

insmod /in/pins.ko
refused label pair --param chip=other
refused forbidden su qstream -c 'pair --param chip=gpiochip0'
echo 3 >/sys/module/pins/parameters/muted
refused muted pair
echo -1 >/sys/module/pins/parameters/muted

# Edges come while the run is handed over, while it stands still, and before a replacement crashes.
pins toggle 2 1 0
start edges test-pins
(refused taken pair)
qsc probe gpio >probe.toml
for round in $(seq 20); do pins toggle 2 7 9000 && pins toggle 3 2 9000; done &
hand_over 1
hand_over 2
wait $!
kill -STOP $run
pins toggle 2 4 100000
kill -CONT $run
hand_over 3
pins toggle 2 6 9000
rows 191
sleep 1
kill -SEGV $run
has 'it crashed with' stderr
pins toggle 2 2 9000
rows 193
# A contact bounces.
pins toggle 1 9 0
has false door.csv
sleep 1
finish
pins toggle 1 1 0

# The example takes some of the lines otherwise, and crashes. Then a signal ends the run.
start changed /dev/gpiochip0
level 5 'drive 5 1'
ln -sf /usr/bin/flow-meter plan
hand_over 1
pins toggle 2 2 0
kill -SEGV $run
has 'it crashed with' stderr
rows 3
level 5 'drive 5 1'
has '"outages": *1' report.json
kill -USR1 $run
wait $run || :
cat /proc/pins >journal

enter service
pins clear
echo gpio:x:102: >>/etc/group
chgrp gpio /dev/gpiochip0 && chmod 660 /dev/gpiochip0
/usr/bin/install -D -m 755 /usr/bin/flow-meter /opt/qstream/flow-meter
/usr/bin/install -m 644 /in/flow-meter.service /etc/systemd/system/
systemctl daemon-reload
systemctl start flow-meter || { cat /out/flow-meter.err; exit 1; }
level 4 'drive 4 0'
for pulse in 1 2 3 4 5 6 7 8 9; do pins blip 0; done
pins toggle 0 18 3000
sleep 2
systemctl stop flow-meter
cp /var/lib/qstream/flow-meter/water.csv .
cat /proc/pins >journal

# A stopped process cannot empty the kernel's buffer. The chip comes back with another number.
start faults test-pins
level 4 'drive 4 0'
level 4 float
kill -STOP $run
pins toggle 2 3000 0
kill -CONT $run
rows 1026
pins blip 2
rows 1028
pins unplug
await "[ \$(grep -c 'it has gone' stderr) = 5 ]"
hand_over 1
pins plug
await "[ \$(grep -c 'it is back' stderr) = 5 ]"
rows 1030
level 5 'drive 5 1'
finish
