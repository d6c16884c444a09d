#!/bin/bash
# Packs a release into dist/. `make release` runs it, naming the measured
# programs in bin/. Nothing that it writes depends on the clock, the folder, the
# user or the umask.
set -euo pipefail
umask 022
export LC_ALL=C TZ=UTC

if [ -e .git ]; then
	: "${SOURCE_DATE_EPOCH:=$(git log -1 --format=%ct)}"
	: "${VERSION:=$(git describe --tags --abbrev=12 --match 'v[0-9]*' 2>/dev/null | sed -E 's/-([0-9]+)-g([0-9a-f]+)$/+\1.\2/' || true)}"
	: "${VERSION:=$(git log -1 --abbrev=12 --date=format-local:%Y%m%d%H%M%S --format=0.0.0-%cd.%h)}"
	git diff --quiet HEAD || echo "warning: with uncommitted changes, nobody else can reproduce this release" >&2
fi
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-0}
version=${VERSION:-0.0.0}
version=${version#v}
if ! [[ $version =~ ^[0-9][0-9A-Za-z.+-]*$ ]]; then
	echo "VERSION must look like 1.2.3 or 1.2.3-rc1, not $version" >&2
	exit 2
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/dist"

# build_cli FOLDER builds argos with the version. It is not a measured program.
build_cli() {
	eval "$GOBUILD" '-ldflags="-s -w -X $(go list -m)/internal/cli.version=v$version" -o "$1/" ./cmd/argos'
}

add_docs() {
	local file
	for file in LICENSE *.md docs/*.md docs/*/*.md; do
		if [ -f "$file" ]; then install -D -m 644 "$file" "$1/$file"; fi
	done
}

# archive NAME adds what every archive has to that folder, and packs it.
archive() {
	add_docs "$work/$1"
	cp -r "$work/completions" "$work/$1/"
	tar -C "$work" -c --format=gnu --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" "$1" |
		gzip -9n >"$work/dist/$1.tar.gz"
}

name=argos_${version}_$(go env GOOS)_$(go env GOARCH)
server=$work/$name
mkdir "$server" "$work/completions"
for program; do install -m 755 "bin/$program" "$server/"; done
CGO_ENABLED=1 build_cli "$server"
{
	echo "# Argos $version, built with $(go env GOVERSION) for $(go env GOOS)/$(go env GOARCH)."
	echo "# A program's measurement is its SHA-256. Check with: sha256sum -c MEASUREMENTS"
	(cd "$server" && sha256sum "$@")
} >"$work/dist/MEASUREMENTS"

"$server/argos" completion bash >"$work/completions/argos.bash"
"$server/argos" completion zsh >"$work/completions/_argos"
"$server/argos" completion fish >"$work/completions/argos.fish"
"$server/argos" completion powershell >"$work/completions/argos.ps1"
install -m 644 "$work/dist/MEASUREMENTS" "$server/"
install -D -m 644 -t "$server/systemd" packaging/argos.{service,sysusers,yaml}
install -D -m 644 -t "$server/argos-web" bin/argos-web/*
archive "$name"

for target in $CLIENTS; do
	client=argos-client_${version}_${target/\//_}
	CGO_ENABLED=0 GOOS=${target%/*} GOARCH=${target#*/} build_cli "$work/$client"
	archive "$client"
done

root=$work/debian/argos
for program in argos "$@"; do install -D -m 755 -t "$root/usr/bin" "$server/$program"; done
while read -r from to; do install -D -m 644 "$from" "$root/$to"; done <<END
packaging/argos.yaml etc/argos/argos.yaml
packaging/argos.service lib/systemd/system/argos.service
packaging/argos.sysusers usr/lib/sysusers.d/argos.conf
LICENSE usr/share/doc/argos/copyright
END
install -m 644 "$work/dist/MEASUREMENTS" "$root/usr/share/doc/argos/"
install -D -m 644 "$work/completions/argos.bash" "$root/usr/share/bash-completion/completions/argos"
install -D -m 644 -t "$root/usr/share/zsh/vendor-completions" "$work/completions/_argos"
install -D -m 644 -t "$root/usr/share/fish/vendor_completions.d" "$work/completions/argos.fish"
install -D -m 644 -t "$root/usr/share/argos/web" bin/argos-web/*
add_docs "$root/usr/share/doc/argos"
install -D -m 755 -t "$root/DEBIAN" packaging/deb/{postinst,prerm,postrm}
echo /etc/argos/argos.yaml >"$root/DEBIAN/conffiles"
(cd "$root" && find lib usr -type f | sort | xargs md5sum >DEBIAN/md5sums)

# dpkg-shlibdeps wants a source package's control file. In a Debian version, ~
# sorts a pre-release before its release.
echo "Source: argos" >"$work/debian/control"
depends=$(cd "$work" && dpkg-shlibdeps -O "$root/usr/bin/argos")
deb_version=${version//-/\~}
arch=$(dpkg --print-architecture)
size=$(find "$root" -type f -printf '%s\n' | awk '{ sum += int(($1 + 1023) / 1024) } END { print sum }')
sed -e "s/@VERSION@/$deb_version/; s/@ARCH@/$arch/; s/@SIZE@/$size/; s/@DEPENDS@/${depends#shlibs:Depends=}/" \
	packaging/deb/control >"$root/DEBIAN/control"
find "$root" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +
dpkg-deb --root-owner-group -Zgzip --build "$root" "$work/dist/argos_${version}_$arch.deb" >/dev/null

(cd "$work/dist" && sha256sum -- * >../SHA256SUMS && mv ../SHA256SUMS .)
rm -rf dist
mv "$work/dist" dist
cat dist/MEASUREMENTS
echo "# dist/SHA256SUMS"
cat dist/SHA256SUMS
