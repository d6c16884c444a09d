#!/bin/bash
# Installs the archive and the .deb's files from dist/ in a folder outside the checkout,
# and uses each as a newcomer would, with nothing else of Argos or Go on PATH.
# `make release-check` runs it.
set -euo pipefail

dist=$PWD/dist
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# expect TEXT COMMAND... runs a command, which must succeed and print the text.
expect() {
	local printed
	if ! printed=$("${@:2}" 2>&1) || [[ $printed != *"$1"* ]]; then
		printf '%s: want "%s" in:\n%s\n' "${*:2}" "$1" "$printed" >&2
		exit 1
	fi
}

# try FOLDER MEASUREMENTS uses the programs in a folder through a link, as one on PATH would be.
try() {
	local home
	home=$(mktemp -d -p "$work")
	mkdir "$home/bin"
	ln -s "$1/argos" "$home/bin/"
	local argos=(env -i -C "$home" "HOME=$home" "PATH=$home/bin" argos)

	(cd "$1" && sha256sum --quiet -c "$2")
	expect "caught: verification failed" "${argos[@]}" demo
	printf 'name,team\nada,compilers\n' >"$home/staff.csv"
	expect "Level: development" "${argos[@]}" init site --pir staff=staff.csv --key name --tpm simulator
	expect "Content-Security-Policy" "${argos[@]}" page public --server https://argos.example --dataset staff \
		--auditor "$("${argos[@]}" key show site/auditor.key)"
	echo "ok: the demo, a new site and its page, from ${1#"$work/"}"
}

(cd "$dist" && sha256sum --quiet -c SHA256SUMS)

mkdir archive
tar -C archive --strip-components=1 -xf "$dist"/argos_*.tar.gz
try "$work/archive" "$work/archive/MEASUREMENTS"

dpkg-deb --extract "$dist"/argos_*.deb deb
try "$work/deb/usr/bin" "$work/deb/usr/share/doc/argos/MEASUREMENTS"
