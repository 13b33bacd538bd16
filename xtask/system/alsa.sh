# The loopback card gives what is played on a subdevice of its device 0 to the same subdevice of its device 1.
# Whichever end is opened first chooses the format.
export ALSA_CONFIG_PATH=/tmp/alsa.conf
cat >$ALSA_CONFIG_PATH <<'END'
pcm.line { type hw; card Loopback; device 0; subdevice 0 }
pcm.speaker { type hw; card Loopback; device 1; subdevice 1 }
ctl.card { type hw; card Loopback }
END
runs() { has RUNNING /proc/asound/Loopback/$1/status; }
play() {
    aplay -q -D line -t raw -c 2 -r ${2:-11025} -f $1 /in/$1.raw &
    player=$!
    runs pcm0p/sub0
}
listen() {
    arecord -q -D speaker -t raw -c 2 -r 11025 -f $1 heard.raw &
    listener=$!
    runs pcm1c/sub1
}
# The listener has up to half a second in its buffer.
finish() { sleep 0.6 && kill $player $listener && wait $player $listener || :; }
start() {
    sound --record recorded --report report.json "$@" 2>stderr &
    run=$!
    goes_on
}
goes_on() { await "[ \$(cat slow.csv | wc -l) -gt $(($(cat slow.csv 2>/dev/null | wc -l) + 300)) ]"; }

refused no-card sound
modprobe snd-aloop
refused no-such-card sound --param input=hw:USB
refused no-such-device sound --param input=hw:Loopback,5
refused forbidden su qstream -c "cd /tmp && sound"
play S16_LE 8000
refused no-such-rate sound
kill $player && wait $player || :
enter probe
qsc probe alsa >all.toml
qsc probe hw:0,1 >one.toml

for format in $FORMATS; do
    enter $format
    play $format && listen $format
    sound --record recorded --report report.json --duration 300ms 2>stderr && echo 0 >status || echo $? >status
    finish
done

# The third replacement crashes, and gives the run back.
enter handed
play S32_LE && listen S32_LE
start
(refused busy sound)
for number in 1 2 3; do hand_over $number; done
kill -SEGV $run
has 'it crashed with' stderr
goes_on && stop && finish

# It stands still for longer than either buffer lasts.
enter stalled
play S32_LE && listen S32_LE
start
kill -STOP $run && sleep 1.5 && kill -CONT $run
goes_on && goes_on && stop && finish

enter fast
play S32_LE
amixer -q -D card cset "iface=PCM,name='PCM Rate Shift 100000',device=1,subdevice=0" 92000
sound 2>stderr || echo $? >status
kill $player && wait $player || :

# Another card takes its number while it is away.
enter unplugged
play S32_LE
amixer -q -D card cset "iface=PCM,name='PCM Rate Shift 100000',device=1,subdevice=0" 100000
start
echo snd_aloop.0 >/sys/bus/platform/drivers/snd_aloop/unbind
hand_over 1
modprobe snd-dummy
sleep 0.6
grep -c 'it is back' stderr >returns || :
rmmod snd-aloop && modprobe snd-aloop index=1
await "[ \$(grep -c 'it is back' stderr) = 2 ]"
listen S32_LE && play S32_LE
goes_on && goes_on && stop && finish

enter service
echo audio:x:29: >>/etc/group
chgrp audio /dev/snd/* && chmod 660 /dev/snd/*
serve stethoscope levels.csv
