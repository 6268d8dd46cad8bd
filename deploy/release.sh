#!/usr/bin/env bash
# Builds static binaries into dist/, and a Debian package for each Linux one.
#
#   deploy/release.sh                 every platform
#   deploy/release.sh linux/amd64     only these
set -euo pipefail
cd "$(dirname "$0")/.."

platforms=("$@")
((${#platforms[@]})) || platforms=(linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64)

package() {
  local binary=$1 arch=$2 root version
  root=$(mktemp -d)
  # Debian sorts a tilde before a release, as Go does a hyphen.
  version=$(go version -m "$binary" | awk '$1 == "mod" { print $3 }' | sed 's/^v//; s/^(devel)$/0.0.0/' | tr - '~')
  install -D -m 755 "$binary" "$root/usr/bin/troupe"
  install -D -m 644 deploy/debian/troupe.service "$root/lib/systemd/system/troupe.service"
  install -D -m 644 -t "$root/etc/troupe" deploy/debian/server.properties deploy/debian/troupe.env
  install -D -m 644 LICENSE "$root/usr/share/doc/troupe/copyright"
  install -D -m 755 -t "$root/DEBIAN" deploy/debian/postinst deploy/debian/prerm
  printf '/etc/troupe/%s\n' server.properties troupe.env >"$root/DEBIAN/conffiles"
  sed "s/@VERSION@/$version/; s/@ARCH@/$arch/" deploy/debian/control >"$root/DEBIAN/control"
  chmod 755 "$root"
  dpkg-deb --root-owner-group --build "$root" "dist/troupe_$arch.deb"
  rm -r "$root"
}

mkdir -p dist
for platform in "${platforms[@]}"; do
  os=${platform%/*} arch=${platform#*/}
  binary=dist/troupe-$os-$arch$(GOOS=$os go env GOEXE)
  echo "building $binary"
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -buildvcs=auto -trimpath -ldflags='-s -w' -o "$binary" ./cmd/troupe
  if [[ $os != linux ]]; then
    continue
  elif command -v dpkg-deb >/dev/null; then
    package "$binary" "$arch"
  else
    echo "no Debian package: dpkg-deb is not installed" >&2
  fi
done
