#!/bin/sh
# fetch-kernel.sh FOLDER
#
# Unpacks Debian 12's kernel and systemd's stub for x86-64 into FOLDER without
# installing them. apt runs with sources, a keyring and a state of its own, so the
# result is the same on any release or processor, and it needs no root.
#
# FOLDER/packages records the exact versions and digests; to rebuild someone's
# image, pass theirs:
#
#   KERNEL_PACKAGE=linux-image-RELEASE=VERSION STUB_PACKAGE=systemd-boot-efi=VERSION
#
# DEBIAN_MIRROR, DEBIAN_SECURITY_MIRROR and DEBIAN_KEYRING replace the defaults below.
set -eu
folder=$1
suite=bookworm
mirror=${DEBIAN_MIRROR:-http://deb.debian.org/debian}
security_mirror=${DEBIAN_SECURITY_MIRROR:-${mirror%/}-security}
keyring=${DEBIAN_KEYRING:-/usr/share/keyrings/debian-archive-keyring.gpg}

wanted="$suite ${KERNEL_PACKAGE:-} ${STUB_PACKAGE:-}"
if [ -f "$folder/wanted" ] && [ "$(cat "$folder/wanted")" = "$wanted" ]; then
	exit 0
fi
if ! command -v apt-get >/dev/null; then
	echo "This needs apt-get. Without it, give 'argos image build' a kernel and a stub of your own." >&2
	exit 1
fi
if [ ! -f "$keyring" ]; then
	echo "Debian's keys are not in $keyring: install debian-archive-keyring, or set DEBIAN_KEYRING." >&2
	exit 1
fi

# configure_apt keeps of the host's configuration only how to reach a mirror, and
# whether to go by the clock. Its sources, keys, pins and hooks stay out.
configure_apt() {
	mkdir -p "$apt/empty" "$apt/state/lists/partial" "$apt/cache/archives/partial"
	: >"$apt/state/status"
	cp "$keyring" "$apt/debian.gpg"
	cat >"$apt/sources.list" <<-SOURCES
		deb [signed-by=$apt/debian.gpg] $mirror $suite main
		deb [signed-by=$apt/debian.gpg] $security_mirror $suite-security main
	SOURCES
	apt-config dump --no-empty Acquire::http Acquire::https Acquire::ForceIPv4 Acquire::ForceIPv6 \
		Acquire::Retries Acquire::Check-Date Acquire::Check-Valid-Until >"$apt/apt.conf"
	cat >>"$apt/apt.conf" <<-CONFIG
		APT::Architecture "amd64";
		APT::Architectures { "amd64"; };
		APT::Sandbox::User "$(id -un)";
		Acquire::Languages "none";
		Dir::State "$apt/state";
		Dir::State::status "$apt/state/status";
		Dir::Cache "$apt/cache";
		Dir::Etc::main "/dev/null";
		Dir::Etc::parts "$apt/empty";
		Dir::Etc::sourcelist "$apt/sources.list";
		Dir::Etc::sourceparts "$apt/empty";
		Dir::Etc::preferences "/dev/null";
		Dir::Etc::preferencesparts "$apt/empty";
	CONFIG
	export APT_CONFIG="$apt/apt.conf"
}

newest_kernel() {
	apt-cache depends linux-image-amd64 | awk '$1 == "Depends:" && $2 ~ /^linux-image-/ { print $2; exit }'
}

mkdir -p "$(dirname "$folder")"
work=$(mktemp -d "$folder.XXXXXX")
apt=$(mktemp -d) # not beside FOLDER, whose path may hold spaces
trap 'rm -rf "$work" "$apt"' EXIT
export LC_ALL=C # apt translates "Depends"
configure_apt
if ! apt-get -qq --error-on=any update; then
	echo "Debian's package lists could not be fetched and verified. DEBIAN_MIRROR names another mirror." >&2
	exit 1
fi
(
	cd "$work"
	apt-get -qq download "${KERNEL_PACKAGE:-$(newest_kernel)}" "${STUB_PACKAGE:-systemd-boot-efi}"
	for deb in *.deb; do
		dpkg-deb --extract "$deb" tree
		echo "$(sha256sum <"$deb" | cut -d' ' -f1)  $(dpkg-deb --show --showformat='${Package}=${Version}' "$deb")"
	done >packages
	mv tree/boot/vmlinuz-* vmlinuz
	mv tree/usr/lib/systemd/boot/efi/linuxx64.efi.stub stub
	mv "$(dirname "$(find tree -name modules.builtin)")" modules
	rm -r tree ./*.deb
	echo "$wanted" >wanted
)
if [ -f "$folder/wanted" ]; then
	rm -r "$folder"
fi
mv -T "$work" "$folder"
