# Settings of argos.service. /usr/share/doc/argos/docs/reference/configuration.md lists them all.
version: 1
listen: 127.0.0.1:8080
state: /var/lib/argos

# On a machine without a TPM, "simulator" serves at level development.
tpm: /dev/tpmrm0

# tls:
#   cert: /etc/argos/cert.pem
#   key: /etc/argos/key.pem
# signed-policy: /etc/argos/policy.signed
# datasets:
#   oui: /srv/argos/oui.argos

# The batch log is kept whole. This keeps about 8 GiB of it:
# batch-log: {size: 256MiB, keep: 32}
