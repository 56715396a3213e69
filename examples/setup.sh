# shellcheck shell=bash
# Helpers for the scripts that build kprof. Source this file; it does nothing by itself.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# shellcheck disable=SC2034 # used by the scripts that source this
build_packages=(
	gcc libc6-dev make cmake pkg-config binutils-dev libiberty-dev libpfm4-dev libelf-dev
	libdw-dev libcapstone-dev libdebuginfod-dev libjson-c-dev liblzma-dev libzstd-dev
	zlib1g-dev libprotobuf-c-dev protobuf-c-compiler libtraceevent-dev libbpf-dev clang
)

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs any of the given Debian packages that are missing, and prints their names.
install_missing() {
	local package missing=()
	if ! command -v dpkg-query >/dev/null; then
		echo "This is not Debian; install the equivalents of: $*" >&2
		return
	fi
	for package; do
		if [[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) != installed* ]]; then
			missing+=("$package")
		fi
	done
	((${#missing[@]})) || return 0

	echo "Installing: ${missing[*]}" >&2
	if ((EUID != 0)) && ! command -v sudo >/dev/null; then
		echo "That needs root. As root, run: apt-get install ${missing[*]}" >&2
		return 1
	fi
	as_root apt-get update -qq >&2
	as_root env DEBIAN_FRONTEND=noninteractive \
		apt-get install -y -qq --no-install-recommends "${missing[@]}" </dev/null >/dev/null
}

# build NAME [CMAKE-OPTION...] builds in .build/NAME, and shows its output only if it fails.
build() {
	local directory=$root/.build/$1 output
	shift
	echo "Building in $directory" >&2
	if ! output=$(cmake -S "$root" -B "$directory" -DKPROF_WERROR="${KPROF_WERROR-OFF}" "$@" 2>&1 &&
		cmake --build "$directory" --parallel "$(nproc)" 2>&1); then
		echo "$output" >&2
		return 1
	fi
}
