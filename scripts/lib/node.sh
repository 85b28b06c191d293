# shellcheck shell=bash
# shellcheck disable=SC2154 # tool_cache is set by tools.sh, and tools and server by control-plane.
# A real node for scripts/control-plane: a kubelet, containerd and runc in an emulated machine, which needs no KVM and
# no privileges. Its network has one way out, to the API server. Needs script.sh, tools.sh and credentials.sh.

# The guest holds busybox under these names, and every pull fails.
node_images='"example.test/pause:1", "example.test/app:1", "example.test/app:2"'
node_modules=(virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci failover net_failover virtio_net
    overlay veth)

need_emulator() {
    local sudo=sudo
    command -v apt-get >/dev/null || die "a node is built from Debian's packages, so it needs Debian on amd64"
    if command -v qemu-system-x86_64 && command -v socat && command -v cpio; then return; fi >/dev/null
    if ((EUID == 0)); then sudo='env'; fi
    say "installing QEMU, socat and cpio"
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends qemu-system-x86 socat cpio
}

# pack FOLDER: prints it as an initramfs.
pack() { (cd "$1" && find . | cpio --create --format newc --owner 0:0 --quiet); }

# make_images BUSYBOX ARCHIVE
make_images() {
    local program
    mkdir -p image/files/{bin,tmp}
    cp "$1" image/files/bin/busybox
    for program in cat dd echo false httpd ls sh sleep tail test true; do ln -s busybox "image/files/bin/$program"; done
    tar -C image/files -cf image/layer.tar .
    cat >image/config.json <<END
{"os": "linux", "architecture": "amd64", "config": {"Cmd": ["sleep", "1000000000"], "Env": ["PATH=/bin"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256_of image/layer.tar)"]}}
END
    echo "[{\"RepoTags\": [$node_images], \"Config\": \"config.json\", \"Layers\": [\"layer.tar\"]}]" >image/manifest.json
    tar -C image -cf "$2" config.json layer.tar manifest.json
}

# build_guest KUBELET FOLDER: puts a kernel and the programs of the guest there.
build_guest() (
    staging=$(mktemp -d "$tool_cache/staging.XXXXXX")
    trap 'rm -rf "$staging"' EXIT
    cd "$staging" || exit
    say "building the node from Debian's packages"
    kernel=$(apt-cache depends linux-image-cloud-amd64 | sed -n 's/.*Depends: //p')
    apt-get download -qq "$kernel" busybox-static containerd containernetworking-plugins runc libc6 libgcc-s1 \
        libseccomp2 2>apt.log || die "could not fetch the node's packages: $(cat apt.log)"
    for package in *.deb; do dpkg --extract "$package" unpacked; done
    # copy PATTERN FOLDER [TYPES]. Debian releases differ in whether these are under /usr.
    copy() { find unpacked -type "${3:-f}" -path "$1" -exec cp -a {} "guest/$2" \;; }
    mkdir -p guest/{bin,cni,etc,lib,lib64,modules} "$2"
    for program in busybox containerd containerd-shim-runc-v2 ctr runc; do copy "*bin/$program" bin; done
    for plugin in host-local loopback ptp; do copy "*/cni/$plugin" cni; done
    for module in "${node_modules[@]}"; do copy "*/$module.ko*" modules; done
    copy '*/x86_64-linux-gnu/lib*.so*' lib f,l
    copy '*/x86_64-linux-gnu/ld-linux*' lib64
    cp "$1" guest/bin
    make_images guest/bin/busybox "$PWD/guest/images.tar"
    pack guest >programs
    cp unpacked/boot/vmlinuz-* "$2/kernel"
    mv programs "$2/programs"
)

# Sets node_tools and node_guest.
install_node() {
    need_emulator >&2
    local programs
    node_tools=$(tool kubernetes-server "$1" kube-scheduler)
    programs=$(tool kubernetes-node "$1" kubelet)
    node_guest=$tool_cache/node-$1
    [[ -f $node_guest/programs ]] || build_guest "$programs/kubelet" "$node_guest" >&2
}

# configure_guest PORT: writes what differs from run to run into the folder guest.
configure_guest() {
    mkdir -p guest/etc/cni/net.d
    cp client-ca.crt guest/etc
    kubeconfig_for system https://10.0.2.100:6443 | sed '/server:/a\    tls-server-name: localhost' >guest/etc/kubeconfig
    echo 'root:x:0:0::/:/bin/sh' >guest/etc/passwd
    echo '127.0.0.1 localhost' >guest/etc/hosts
    touch guest/etc/resolv.conf
    cat >guest/etc/cni/net.d/node.conflist <<END
{"name": "node", "cniVersion": "0.4.0",
 "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]}
END
    cat >guest/etc/containerd.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
disable_apparmor = true
sandbox_image = "example.test/pause:1"
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/cni"
END
    cat >guest/etc/kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
port: $1
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {anonymous: {enabled: false}, webhook: {enabled: false}, x509: {clientCAFile: /etc/client-ca.crt}}
authorization: {mode: AlwaysAllow}
# Nothing answers there. Without it, every pod gets a warning.
clusterDNS: [10.96.0.10]
# The guest has no disk and no iptables.
localStorageCapacityIsolation: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 1Mi}
makeIPTablesUtilChains: false
END
    cat >guest/init <<END
#!/bin/busybox sh
export PATH=/bin
# runc needs a root that it can pivot away from, which an initramfs is not.
if [ "\$1" != moved ]; then
    /bin/busybox --install -s /bin
    mkdir /root2 && mount -t tmpfs -o size=2g root /root2
    cp -a /bin /cni /etc /images.tar /init /lib /lib64 /modules /root2
    exec switch_root /root2 /init moved
fi
mkdir -p /dev /proc /run /sys /tmp /var/lib /var/log
mount -t devtmpfs dev /dev && mount -t proc proc /proc && mount -t sysfs sys /sys
mount -t cgroup2 cgroup /sys/fs/cgroup && mount --make-rshared /
for module in ${node_modules[*]}; do insmod /modules/\$module.ko*; done
ip link set lo up && ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0 && ip route add default via 10.0.2.2
containerd --config /etc/containerd.toml --log-level warn &
until ctr --namespace k8s.io images import /images.tar; do sleep 1; done
# The API server reaches the kubelet by this name, on a port that the emulator forwards.
exec kubelet --hostname-override localhost --node-ip 10.0.2.15 --config /etc/kubelet.yaml --kubeconfig /etc/kubeconfig
END
    chmod -R go+rX guest
    chmod +x guest/init
}

node_is_ready() {
    "$tools/kubectl" --kubeconfig controllers.kubeconfig --cache-dir kubectl-cache wait node/localhost --timeout 2s \
        --for condition=Ready
}

start_node() {
    local port=$((20000 + 16#$(openssl rand -hex 2) % 12000)) network=user,model=virtio-net-pci,restrict=on
    tools=$node_tools start kube-scheduler --kubeconfig controllers.kubeconfig --secure-port 0 --leader-elect=false
    configure_guest "$port"
    { cat "$node_guest/programs" && pack guest; } >initramfs
    network+=",hostfwd=tcp:127.0.0.1:$port-:$port,guestfwd=tcp:10.0.2.100:6443-cmd:socat - TCP:${server#https://}"
    # With norandmaps the emulator translates each program once, and not at every start.
    tools=$(dirname "$(command -v qemu-system-x86_64)") start qemu-system-x86_64 -nodefaults -no-reboot -display none \
        -serial stdio -accel tcg,tb-size=1024 -cpu qemu64 -m 3g -nic "$network" \
        -kernel "$node_guest/kernel" -initrd initramfs -append 'console=ttyS0 quiet panic=-1 mitigations=off norandmaps'
    patience=600 await qemu-system-x86_64 node_is_ready || give_up_on qemu-system-x86_64 "did not start"
}
