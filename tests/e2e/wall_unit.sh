#!/bin/bash
# Runs as root in the emulated machine, whose root cgroup is the test's own. Prints a `NAME: RESULT` line for each step.
set -eu
box=/disk/box
PATH=$box/gpuyard/bin:$PATH
ada=61101 ben=61102

as() { setpriv --reuid "$1" --regid "$1" --clear-groups "${@:2}"; }
# shellcheck disable=SC2016
readonly TRY='for minor in 0 1; do if [ -r /dev/nvidia$minor ]; then printf $minor; fi; done'
open_to() { as "$1" sh -c "$TRY"; }
daemon_pid() { systemctl show -P MainPID gpuyard; }
capabilities() { grep CapBnd "/proc/$(daemon_pid)/status" | cut -f2; }
await() { until "$@"; do sleep 0.2; done; }
has_risen() { [[ $(grep -c 'the wall is up' $box/daemon.log) == "$1" ]]; }
is_open() { [[ $(open_to $ben) == 01 ]]; }
configure() { printf '[gpus]\nsimulate = "2x16GiB"\n%s\n' "$1" >/etc/gpuyard/gpuyard.toml; }

mkdir -p /var/lib /run/etc/{upper,work}
mount -t overlay -o lowerdir=/etc,upperdir=/run/etc/upper,workdir=/run/etc/work overlay /etc
mkdir -p /etc/gpuyard
mount -t tmpfs none /etc/slurm 2>/dev/null || :
for minor in 0 1; do mknod -m 666 /dev/nvidia$minor c 195 $minor; done
mknod -m 666 /dev/nvidiactl c 195 255
cp $box/gpuyard.service /run/systemd/system
printf '[Service]\nStandardOutput=append:%s\nTimeoutStopSec=60\n' $box/daemon.log >>/run/systemd/system/gpuyard.service

configure ''
systemctl start gpuyard
echo "off: $(open_to $ben)"
echo "capabilities when off: $(capabilities)"

configure $'[wall]\nenabled = true\nopen_after = "1h"'
systemctl restart gpuyard
await has_risen 1
echo "capabilities when on: $(capabilities)"
as $ada gpuyard run --index 1 -- sleep 1000 >/dev/null 2>&1 &
await as $ada test -r /dev/nvidia1
echo "on: $(open_to $ada) and $(open_to $ben)"
systemd-run --quiet --slice=user.slice -p StandardOutput=file:/run/tried --service-type=oneshot \
  setpriv --reuid $ben sh -c "$TRY; echo tried"
echo "from another slice: $(</run/tried)"
echo "doctor: $(gpuyard doctor | grep -A2 -m1 ' wall ' | xargs)"

# These try a hundred times a second, without a fork.
watch='exec 3<> <(:); echo began; until [ -e /run/enough ]; do CHECK || echo gap; read -rt 0.01 -u 3; done; echo ended'
touch /run/watched
have() { [[ $(grep -c "$1" /run/watched) == 2 ]]; }
as $ben bash -c "${watch/CHECK/[ ! -r /dev/nvidia1 ]}" >>/run/watched &
as $ada bash -c "${watch/CHECK/[ -r /dev/nvidia1 ]}" >>/run/watched &
await have began
# An upgrade replaces the program, and then does this.
cp $box/gpuyard/bin/gpuyard $box/newer
mv $box/newer $box/gpuyard/bin/gpuyard
systemctl daemon-reexec
systemctl try-restart gpuyard
await has_risen 2
kill -9 "$(daemon_pid)"
await has_risen 3
echo "booked after that: $(as $ben gpuyard run --index 0 -- sh -c "$TRY" 2>/dev/null)"
touch /run/enough
await have ended
echo "gaps: $(grep -c gap /run/watched)"

systemctl stop gpuyard
echo "stopped: $(open_to $ben)"

configure $'[wall]\nenabled = true\nopen_after = "5s"'
systemctl start gpuyard
await has_risen 4
configure $'[wall]\nenabled = true\n[limits]\nmax_gpuz = 1'
systemctl restart gpuyard 2>/dev/null || :
await is_open
echo "failing to start: $(open_to $ben)"
