#!/bin/sh
# Runs a command on host `alpha` of a private cluster, from which `agent.sh` reaches `beta`.
# Start it under `unshare --user --map-root-user --net --mount --uts`.
set -eu

# Only the working folder is shared. It may itself lie under /tmp, so it is mounted back.
become_host() {
    hostname "$1"
    ip link set lo up
    mount -t tmpfs -o noexec tmpfs /dev/shm
    mount -t tmpfs -o noexec tmpfs /tmp
    mkdir -p "$PWD"
    mount --no-canonicalize --bind /proc/self/cwd "$PWD"
}

if [ "$1" = --be-beta ]; then
    become_host beta
    echo $$ >beta.pid
    exec sleep 600
fi

printf '127.0.0.1 localhost\n10.0.0.1 alpha\n10.0.0.2 beta\n' >hosts
mount --bind hosts /etc/hosts
rm -f beta.pid
unshare --net --mount --uts sh "$0" --be-beta &
beta=$!
trap 'kill $beta' EXIT
until [ -s beta.pid ]; do
    kill -0 $beta
    sleep 0.02
done
become_host alpha

ip link add eth0 type veth peer name eth0 netns $beta
ip address add 10.0.0.1/24 dev eth0
ip link set eth0 up
nsenter --target $beta --net sh -c 'ip address add 10.0.0.2/24 dev eth0 && ip link set eth0 up'
# An interface that is not yet running is passed over by some MPIs.
until ip link show eth0 | grep -q 'state UP' &&
    nsenter --target $beta --net ip link show eth0 | grep -q 'state UP'; do
    sleep 0.05
done

"$@"
