# The kernel's own drivers read the registers of `i2c-stub`, which this script writes. The converters' are big-endian.
bus=/sys/bus/i2c/devices/i2c-0
put() { i2cset -f -y 0 "$@"; }
plug() { echo $1 $2 >$bus/new_device; }
unplug() { echo $1 >$bus/delete_device; }
grows() { await "[ \$(cat means.csv | wc -l) -gt $(($(cat means.csv 2>/dev/null | wc -l) + 6)) ]"; }
watch() {
    enter $1
    chips --record recorded --report report.json 2>stderr &
    run=$!
    grows
}

refused no-device chips
modprobe i2c-stub chip_addr=0x18,0x48,0x49,0x5a
modprobe -a i2c-dev ti-ads1015 st_accel_i2c mlx90614 iio-trig-hrtimer
mount -t configfs configfs /sys/kernel/config
# The accelerometer's driver sets the top bit of each address that it reads.
put 0x18 0x8f 0x33
put 0x18 0xa8 0x40 && put 0x18 0xa9 0x06 && put 0x18 0xab 0x7f && put 0x18 0xac 0x80 && put 0x18 0xad 0xc1
put 0x48 0 0x1000 w && put 0x49 0 0x18fc w && put 0x5a 7 15000 w
# The converters have this configuration at power-on.
put 0x48 1 0x8385 w && put 0x49 1 0x8385 w
plug lis3dh 0x18 && plug ads1015 0x48 && plug ads1115 0x49 && plug mlx90614 0x5a
refused no-trigger chips
mkdir /sys/kernel/config/iio/triggers/hrtimer/tick /sys/kernel/config/iio/triggers/hrtimer/skid
echo 7 >/sys/bus/iio/devices/trigger0/sampling_frequency
refused two-alike chips --param adc=ads1015
refused no-buffer chips --param adc=mlx90614
refused no-channel chips --param adc=lis3dh
refused no-rights su qstream -c "cd /tmp && chips"
echo 8 >$(echo $bus/0-0049/iio:*)/in_voltage3_sampling_frequency
refused too-slow chips
echo 128 >$(echo $bus/0-0049/iio:*)/in_voltage3_sampling_frequency

# The third replacement crashes, and gives the run back.
watch chips-handed
(refused scanned chips)
for step in 1:0xf07f 2:0x0080 3:0xf0ff; do
    put 0x48 0 ${step#*:} w && hand_over ${step%:*} && grows
done
kill -SEGV $run
has 'it crashed with' stderr
grows && stop
cat /sys/bus/iio/devices/iio:*/buffer/enable | xargs >buffers
qsc probe iio >probed.toml

# It stands still for longer than the buffers last.
watch chips-stalled
kill -STOP $run && sleep 2 && kill -CONT $run
grows && grows && grows && grows && stop

# A step of the system's clock loses nothing.
watch chips-stepped
date -s @$(($(date +%s) + 2))
grows && stop

# They come back with each other's numbers, and have forgotten their scales.
watch chips-unplugged
unplug 0x48 && unplug 0x49
await "[ \$(grep -c 'it has gone' stderr) = 2 ]"
hand_over 1
plug ads1115 0x49 && plug ads1015 0x48
await "[ \$(grep -c 'it is back' stderr) = 2 ]"
grows && stop

enter chips-service
unplug 0x48
echo iio:x:30: >>/etc/group
for device in /dev/iio:* /sys/bus/iio/devices/*/; do chgrp -R iio $device && chmod -R g=u $device; done
serve pump-skid shaking.csv
