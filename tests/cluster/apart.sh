# Sourced first by a script that brings up hosts. It starts that script again in namespaces of its
# own, with a scratch folder in WORK. All that the script starts ends with it, or after LIMIT
# seconds. If it fails, WORK is kept for its logs.
if [ -z "${CLUSTER:-}" ]; then
    CLUSTER=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
    WORK=$(mktemp -d -t pinc-cluster.XXXXXX)
    export CLUSTER WORK
    trap 'rm -rf "$WORK/bulk"' EXIT
    # `unshare` ignores SIGTERM. It dies with `timeout`, and that with this script.
    setpriv --pdeathsig KILL timeout --foreground -s KILL "${LIMIT:-900}" setpriv --pdeathsig KILL \
        unshare --net --mount --uts --ipc --pid --fork --mount-proc --kill-child "$0" "$@" &
    status=0
    wait $! || status=$?
    [ $status != 137 ] || echo "The cluster was killed; its limit is ${LIMIT:-900} s." >&2
    [ $status = 0 ] && rm -rf "$WORK" || echo "The cluster's logs are in $WORK" >&2
    exit $status
fi
export PATH=$CLUSTER:$PATH:/usr/sbin:/sbin UCX_NET_DEVICES=eth0
# For what is too large to keep.
mkdir "$WORK/bulk"

# The head is 10.77.0.100 on the bridge eth0, and hostI will be 10.77.0.I.
mount -t tmpfs -o mode=755 run /run
ip link set lo up
ip link add eth0 up type bridge
ip address add 10.77.0.100/24 dev eth0
hostname head
{
    echo 127.0.0.1 localhost
    echo 10.77.0.100 head
    for host in $(seq "$1"); do echo "10.77.0.$host host$host"; done
} > /run/hosts
mount --bind /run/hosts /etc/hosts
HOSTS=$(seq -s ' ' -f host%g "$1")
export HOSTS
