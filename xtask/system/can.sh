plug() { ip link add dev $1 type vcan && ip link set $1 up; }
# Each socket of an executable takes error frames, which those of candump do not.
sockets() { grep -c "^ *$1 .* raw" /proc/net/can/rcvlist_err || :; }
listen() {
    candump -L $1 >$2 &
    listeners="$listeners $!"
    await "[ \$(grep -c '^ *$1 .* raw' /proc/net/can/rcvlist_all) = 1 ]"
}
# A frame that candump has written shows that it has all before.
finish() {
    for bus in "$@"; do cansend $bus 7AB#AB && has 7AB#AB $bus.log; done
    kill $listeners && listeners=
}
has_engine() { await "[ \$(grep -c ',$1,' recorded/engine.csv) -ge 1 ]"; }
# A run begins just after its reader is started.
began() { has '^read' "/proc/$run/task/*/comm" && sleep 0.5; }
start_cooling() {
    ./cooling --record recorded --report report.json 2>stderr &
    run=$!
    began && has 300#C801 can0.log
}

modprobe -a can can_raw vcan
enter absent
cooling 2>stderr || echo $? >status
enter classic
plug can1
ip link add dev can0 type vcan && ip link set can0 mtu 16
random 2>stderr || echo $? >status
ip link del can0 && plug can0

# The frames of a log come while the run is handed over, and some go on to the second bus.
enter random
listen can0 can0.log
listen can1 can1.log
random --record recorded --report report.json 2>stderr &
run=$!
began
sockets can0 >sockets
canplayer -I /in/drive.log &
for number in 1 2 3; do sleep 0.3 && hand_over $number; done
wait $!
await '[ $(wc -l <can1.log) -ge 183 ]'
stop
finish can0 can1

# The speed counts the frames. The run goes to an executable with further sources, which crashes, and goes back.
enter handed
ln -s /usr/bin/cooling cooling
listen can0 can0.log
start_cooling
cangen can0 -I 100 -L 8 -D i -g 15 -n 400 &
hand_over 1
ln -sf /usr/bin/watching cooling
hand_over 2
sleep 0.5
kill -SEGV $run
has 'it crashed with' stderr
wait $!
has_engine 49.875
stop
finish can0

enter faults
ln -s /usr/bin/cooling cooling
listen can0 can0.log
start_cooling
# 80.0 degrees; then 120, beyond the limit; then silence, and a frame that is too short.
cansend can0 120#0F78 && has 300#5001 can0.log
cansend can0 120#03A0 && has 300#B401 can0.log
await 'tail -n 1 can0.log | grep -q 300#C801'
cansend can0 120#00
finish can0
engine() { cansend can0 100#$1 && has_engine $2; }
engine 0800000000000000 1.0
cansend can0 20000040#0000000000000000 && has 'left the bus' stderr
cansend can0 20000100#0000000000000000
cansend can0 20000080#0000000000000000
engine 1000000000000000 2.0
cansend can0 20000004#0001000000000000
engine 1800000000000000 3.0
back() { await "[ \$(grep -c 'it is back' stderr) = $1 ]"; }
away() { await "[ \$(grep -c 'down or gone' stderr) = $1 ]"; }
back 2
ip link set can0 down && away 2
ip link set can0 up && back 4
engine 2000000000000000 4.0
ip link del can0 && away 4
hand_over 1
plug can0 && back 6
listen can0 again.log
engine 2800000000000000 5.0
cansend can0 120#0078 && has 300#5001 again.log
stop
await '[ $(grep -c 300#C801 again.log) -ge 1 ]'
kill $listeners && listeners=

# A stopped process cannot empty its socket.
enter overflow
ln -s /usr/bin/cooling cooling
listen can0 can0.log
start_cooling
finish can0
kill -STOP $run
cangen can0 -I 100 -L 8 -D i -g 0 -n 4000
cangen can0 -I 555 -L 8 -g 0 -n 500
kill -CONT $run
has_engine 0.125
has gap recorded/engine.csv
cansend can0 100#FFFF000000000000 && has_engine 8191.875
stop

# A queue without room refuses each frame: for a while, and then until the run has ended.
enter full
ln -s /usr/bin/cooling cooling
jam() { /usr/bin/tc qdisc add dev can0 root pfifo limit 0; }
unjam() { /usr/bin/tc qdisc del dev can0 root; }
has_refused() { /usr/bin/tc -s qdisc show dev can0 | grep -q 'dropped [1-9]'; }
listen can0 can0.log
start_cooling
await 'cansend can0 120#0078; sleep 0.2; jam; sleep 1.5; has_refused || ! unjam'
unjam
await 'tail -n 1 can0.log | grep -q 300#C801'
jam && stop
unjam
finish can0

enter probe
cangen can0 -I 100 -L 8 -g 20 &
senders=$!
cangen can0 -e -f -I 1234567 -L 12 -g 20 &
senders="$senders $!"
qsc probe can0 >frames.toml &
probes=$!
qsc probe can1 2>silent || echo $? >status &
qsc probe can0 --dbc /in/vehicle.dbc >messages.toml
wait $probes $!
kill $senders
qsc probe can7 2>absent || :

enter service
listen can0 can0.log
/usr/bin/install -D -m 755 /usr/bin/cooling /opt/qstream/can-cooling
/usr/bin/install -m 644 /in/can-cooling.service /etc/systemd/system/
systemctl daemon-reload
systemctl start can-cooling || { cat /out/can-cooling.err; exit 1; }
await 'cansend can0 120#0078; grep -q 300#5001 can0.log'
systemctl stop can-cooling
systemctl show --value -p Result can-cooling >result
finish can0
