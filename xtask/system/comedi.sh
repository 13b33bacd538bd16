# Each run leaves its files in a folder of its own. Nothing here depends on how fast the guest is.
enter() { mkdir /out/$1 && cd /out/$1; }
# Keeps the exit status of a command, which may fail.
noted() { "$@" && echo 0 >status || echo $? >status; }
await() { until eval "$1"; do sleep 0.2; done 2>/dev/null; }

enter probe
qsc probe /dev/comedi0 >by-qsc.toml
meter --probe /dev/comedi0 >by-executable.toml

enter steady
noted scan --duration 3s --record recorded --report report.json

hand_over() { kill -HUP $! && await "[ \$(grep -c 'has taken over' stderr) = $1 ]"; }
enter handed
scan --record recorded --report report.json 2>stderr &
await '[ "$(wc -l <slow.csv)" -gt 10 ]'
for number in 1 2 3 4 5; do hand_over $number; done
sleep 1
kill -TERM $!
noted wait $!

# The replacement has another scan, and crashes.
enter taken-back
ln -s /usr/bin/scan running
./running --report report.json 2>stderr >stdout &
await '[ "$(wc -l <slow.csv)" -gt 10 ]'
ln -sf /usr/bin/closed-loop running
hand_over 1
kill -SEGV $!
await "grep -q 'it crashed with' stderr"
await "[ \$(wc -l <slow.csv) -gt $(($(wc -l <slow.csv) + 20)) ]"
kill -TERM $!
noted wait $!

enter forbidden
noted su qstream -c /usr/bin/meter 2>stderr
enter absent
noted qsc probe /dev/comedi99 2>stderr
enter foreign
noted qsc probe /dev/null 2>stderr

# The buffer holds two seconds, and ends within a scan.
echo 16 >/sys/class/comedi/comedi0/read_buffer_kb
enter overrun
scan --record recorded --report report.json &
await '[ "$(wc -l <slow.csv)" -gt 10 ]'
kill -STOP $!
(enter busy-scan && noted scan 2>stderr)
(enter busy-meter && noted meter 2>stderr)
(enter busy-probe && noted qsc probe /dev/comedi0 2>stderr)
sleep 3
kill -CONT $!
await 'grep -A 20 gap recorded/slow.csv | tail -n +20 | grep -q .'
kill -TERM $!
noted wait $!
echo 2048 >/sys/class/comedi/comedi0/read_buffer_kb

# A meter that wakes too late has no row, and is asked again.
millivolts() { until meter --duration 100ms | sed -n '2s/^[^,]*,//p' | grep .; do :; done 2>/dev/null; }
demand() { printf 'plain,limited,missing,level\n2.5,999,1,7\n2.5,999,,7\n'; }
for ending in end TERM ABRT SEGV KILL; do
    enter $ending
    mkfifo /tmp/$ending
    outputs --report report.json </tmp/$ending 2>stderr &
    exec 3>/tmp/$ending
    demand >&3
    await 'millivolts | tee driven | grep -qx 2500,3000,-3000,2500,-5000,-6000'
    # The next executable leaves the lines as they are, and guards them in its turn.
    if [ $ending = ABRT ]; then hand_over 1 && millivolts >driven; fi
    if [ $ending = ABRT ]; then (enter second && noted outputs </dev/null 2>stderr && millivolts >left); fi
    if [ $ending = end ]; then exec 3>&-; else kill -$ending $!; fi
    noted wait $!
    exec 3>&-
    millivolts >left
done

# What the killed run left gives way to the safe values before the source has said a word.
enter start
mkfifo /tmp/start
outputs </tmp/start &
exec 3>/tmp/start
await 'millivolts | tee left | grep -qx -- -1000,-2000,-3000,-4000,-5000,-6000'
echo plain,limited,missing,level >&3
exec 3>&-
noted wait $!

enter closed-loop
noted closed-loop --duration 4s --report report.json >log.csv
millivolts >left

# Instead of a reset, this watchdog leaves a line in the kernel's log.
enter no-watchdog
noted guarded </dev/null 2>stderr
modprobe softdog soft_noboot=1
watchdog() { echo "$(cat /sys/class/watchdog/watchdog0/state) $(dmesg | grep -c 'softdog: Triggered')" >>states; }
for ending in TERM SEGV dropped KILL; do
    enter watchdog-$ending
    mkfifo /tmp/watchdog-$ending
    cp /usr/bin/guarded /tmp/rig
    /tmp/rig </tmp/watchdog-$ending 2>stderr &
    exec 3>/tmp/watchdog-$ending
    demand >&3
    await 'millivolts | grep -q ^2500,'
    # It outlasts its timeout of 5 s, also in the hands of the next executable.
    if [ $ending = TERM ]; then sleep 7 && hand_over 1 && sleep 7; fi
    watchdog
    if [ $ending = dropped ]; then
        # The next executable has no watchdog, and drives the same lines by another sink. Then it comes back.
        rm /tmp/rig && cp /usr/bin/outputs /tmp/rig && hand_over 1 && watchdog
        rm /tmp/rig && cp /usr/bin/guarded /tmp/rig && hand_over 2 && watchdog
        kill -TERM $!
    else
        kill -$ending $!
    fi
    noted wait $!
    exec 3>&-
    if [ $ending = KILL ]; then await 'dmesg | grep -q "softdog: Triggered"'; fi
    watchdog
done
