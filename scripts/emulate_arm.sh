#!/bin/bash
# Makes FOLDER/piezowatch: this checkout on an emulated Cortex-A72, the Raspberry Pi 4's processor.
# It needs Debian and a network. It installs nothing on this machine, and needs no root.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
folder=$(realpath -m "${1:?give a folder}")
root=$folder/root

# unpack ARCHITECTURE TARGET PACKAGE...: with their dependencies, by an apt that has a state of its own.
unpack() {
    local state=$folder/apt-$1 package
    local apt=(apt-get -qq -o "APT::Architecture=$1" -o "APT::Architectures=$1" -o "Dir::State=$state"
        -o "Dir::State::status=$state/status" -o "Dir::Cache=$state" -o Dir::Etc::sourcelist=/dev/null
        -o "Dir::Etc::sourceparts=$folder/sources" -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=1)
    mkdir -p "$state/lists/partial" "$state/archives/partial" "$2"
    touch "$state/status"
    "${apt[@]}" update
    "${apt[@]}" install --yes --download-only --no-install-recommends "${@:3}"
    for package in "$state"/archives/*.deb; do dpkg-deb -x "$package" "$2"; done
    rm -r "$state"
}

if [[ ! -e $root/proc/cpuinfo ]]; then
    mkdir -p "$folder/sources"
    cp /etc/apt/sources.list.d/debian.sources "$folder/sources" 2>/dev/null || cp /etc/apt/sources.list "$folder/sources/debian.list"
    unpack "$(dpkg --print-architecture)" "$folder/qemu" qemu-user-static
    unpack arm64 "$root" python3 libstdc++6
    # LiteRT picks its kernels by this file, and crashes on the host's.
    mkdir -p "$root/proc"
    cat >"$root/proc/cpuinfo" <<'END'
processor	: 0
Features	: fp asimd evtstrm crc32 cpuid
CPU implementer	: 0x41
CPU architecture: 8
CPU variant	: 0x0
CPU part	: 0xd08
CPU revision	: 3

END
fi

python=$(basename "$(readlink "$root/usr/bin/python3")")
platforms=(--platform manylinux2014_aarch64)
for glibc in {17..36}; do platforms+=(--platform "manylinux_2_${glibc}_aarch64"); done
rm -rf "$folder/wheels" "$folder/site"
"$checkout/deploy/install.sh" wheels "$folder/wheels" --python-version "${python#python}"
python3 -m pip install --quiet --no-index --no-deps --only-binary :all: "${platforms[@]}" \
    --python-version "${python#python}" --target "$folder/site" "$folder"/wheels/*.whl

emulator=$(find "$folder/qemu/usr/bin" -type f -name 'qemu-aarch64*' ! -name '*_be*')
printf '#!/bin/bash\nPYTHONPATH=%q exec %q -cpu cortex-a72 -L %q %q "$@"\n' \
    "$folder/site" "$emulator" "$root" "$root/usr/bin/$python" >"$folder/python"
printf '#!/bin/bash\nexec %q %q "$@"\n' "$folder/python" "$folder/site/bin/piezowatch" >"$folder/piezowatch"
chmod +x "$folder/python" "$folder/piezowatch"
