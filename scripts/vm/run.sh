#!/bin/sh
# run.sh PROGRAMS IMAGE FOLDER PORT
#
# Boots IMAGE on a virtual machine that is kept in FOLDER, and prints the commands
# for a verified query. The first run manufactures the machine: a TPM with an EK
# certificate from a CA of its own, a TLS certificate and an admin token.
set -eu
scripts=$(cd "$(dirname "$0")" && pwd)
programs=$(cd "$1" && pwd)
image=$(realpath "$2")
port=$4
variables=${OVMF_VARS:-/usr/share/OVMF/OVMF_VARS_4M.fd}

if ! command -v qemu-system-x86_64 >/dev/null || ! command -v swtpm_setup >/dev/null || ! command -v openssl >/dev/null || [ ! -f "$variables" ]; then
	echo "Install these first: sudo apt-get install $(xargs <"$scripts/../packages/appliance.txt")" >&2
	exit 1
fi
umask 077
mkdir -p "$3/disk/EFI/BOOT"
cd "$3"

manufacture() {
	rm -rf ca tpm site && mkdir ca tpm &&
		printf 'statedir = %s\nsigningkey = %s/key.pem\nissuercert = %s/issuer.pem\ncertserial = %s/serial\n' ca ca ca ca >ca/ca.conf &&
		printf -- '--platform-manufacturer Argos\n--platform-version 1\n--platform-model QEMU\n' >ca/options &&
		printf 'create_certs_tool = swtpm_localca\ncreate_certs_tool_config = ca/ca.conf\ncreate_certs_tool_options = ca/options\n' >ca/setup.conf &&
		swtpm_setup --tpm2 --tpmstate "$PWD/tpm" --create-ek-cert --pcr-banks sha256 --config ca/setup.conf &&
		cat ca/swtpm-localca-rootca-cert.pem ca/issuer.pem >ek-roots.pem &&
		openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 \
			-subj /CN=argos-vm -addext subjectAltName=IP:127.0.0.1 -keyout tls.key -out tls.pem &&
		"$programs/argos" token create --admin --state site >admin.token &&
		"$programs/argos" image settings --state site --tls-cert tls.pem --tls-key tls.key --ovmf-vars "$variables" -o vars.fd
}
if [ ! -f vars.fd ] && ! manufacture >setup.log 2>&1; then
	cat setup.log >&2
	exit 1
fi
cp "$image" disk/EFI/BOOT/BOOTX64.EFI

echo "Booting under emulation. The console is $PWD/console.log" >&2
: >console.log
"$scripts/boot.sh" . "$port" </dev/null >>console.log &
machine=$!
trap 'kill $machine 2>/dev/null; wait' EXIT
trap 'exit 0' INT TERM

until grep -q '^| network: address' console.log && grep -qi 'listening' console.log; do
	if grep -a '^argos-init: fatal' console.log >&2 || ! kill -0 $machine 2>/dev/null; then
		exit 1
	fi
	sleep 0.2
done
# The last such line counts, since the firmware prints what it is told to.
code=$(sed -n 's/^argos-init: confirmation code \([0-9A-Z-]\{39\}\).*/\1/p' console.log | tail -n 1)

cat <<COMMANDS
# The appliance is up. In another terminal:
export PATH="$programs:\$PATH" ARGOS_SERVER=https://127.0.0.1:$port
cd "\$(mktemp -d)"
export ARGOS_HOME="\$PWD/home" ARGOS_POLICY="\$PWD/policy.yaml" SSL_CERT_FILE="$PWD/tls.pem"

# As the auditor: references from the image, and the confirmation code from the console.
argos policy init --image "$image"
argos enroll --roots "$PWD/ek-roots.pem" --confirm $code

# As the publisher.
printf 'code,capital\\nFR,Paris\\nPE,Lima\\n' >capitals.csv
argos policy pin capitals "\$(argos dataset build pir capitals.csv --key code -o capitals.argos)"
argos dataset publish capitals capitals.argos --token-file "$PWD/admin.token"

# As a client.
argos pir get capitals PE
# Ctrl-C in this terminal stops the machine.
COMMANDS
wait $machine
