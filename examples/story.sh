# shellcheck shell=bash
# What the stories share. A story is a folder here with a script called run, which sources this and
# is then in an empty directory that holds the story's other files and goes away at the end.
#
# The kprof that it runs is $KPROF, or else one that is built for it.
set -euo pipefail
# shellcheck source=examples/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

if [[ -z ${KPROF-} ]]; then
	install_missing "${build_packages[@]}"
	build release -DBUILD_TESTING=OFF
	KPROF=$root/.build/release/kprof
fi

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage/bin" "$stage/work"
ln -s "$(realpath "$(command -v "$KPROF")")" "$stage/bin/kprof"
PATH=$stage/bin:$PATH
find "$(dirname "$0")" -maxdepth 1 -type f ! -name run -exec cp -t "$stage/work" {} +
cd "$stage/work"

# Tells a paragraph of the story. Its arguments are joined.
say() {
	echo
	echo "$*" | fold -s -w 78 | sed 's/^/# /; s/ $//'
}

# Shows a command line, and runs it. As at a prompt, head may cut a pipeline short.
show() {
	echo "\$ $1"
	(
		set +o pipefail
		eval "$1"
	)
}

# If the named check of kprof doctor fails, prints the cause and the remedy, and exits.
needs() {
	local check works cause remedy
	while IFS=$'\t' read -r check works _ cause remedy; do
		if [[ $check == "$1" && $works == no ]]; then
			printf 'This story cannot run here: %b\n%b\n' "$cause" "$remedy" >&2
			exit 1
		fi
	done < <(kprof doctor --format tsv)
}
