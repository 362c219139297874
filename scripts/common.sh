# Sourced by the other scripts: where things are. WARPSAN_BUILD moves the build folder.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
build=$(realpath -m "${WARPSAN_BUILD:-$root/build}")
export WARPSAN_BUILD=$build

# The user's own nvcc comes before the one that scripts/setup fetches.
export PATH=$PATH:$build/cuda/bin
python_tools=$build/venv/bin
cuda_runtime_wheel=nvidia-cuda-runtime==13.0.96

fail() {
    echo "$(basename "$0"): $*" >&2
    exit 1
}

# The project's files that match the given patterns, each followed by a NUL.
project_files() {
    local pattern
    for pattern in "$@"; do
        (cd "$root" && find . \( -path "./build*" -o -name '.?*' \) -prune -o -name "$pattern" -printf '%P\0')
    done | sort -z
}

# configure FOLDER [CMAKE ARGUMENTS]: quiet unless it fails.
configure() {
    local log
    log=$(cmake -G Ninja -S "$root" -B "$1" -DNVCC="$(command -v nvcc)" "${@:2}" 2>&1) ||
        fail "$log"
}
