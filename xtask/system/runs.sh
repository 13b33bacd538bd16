# Goes before a script that keeps the process of its run in `run`.
# Each run leaves its files in a folder of its own. Nothing here depends on how fast the guest is.
enter() { mkdir /out/$1 && cd /out/$1; }
await() { { for try in $(seq 100); do eval "$1" && return; sleep 0.2; done; false; } 2>/dev/null; }
has() { await "grep -q '$1' $2"; }
stop() { kill -TERM $run && { wait $run && echo 0 >status || echo $? >status; }; }
hand_over() { kill -HUP $run && await "[ \$(grep -c 'has taken over' stderr) = $1 ]"; }
