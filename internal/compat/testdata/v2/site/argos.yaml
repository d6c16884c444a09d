# Settings of "argos serve --config". Paths start from this file's folder.
# The datasets are in the state folder, where "argos init" and "argos update" publish them.
version: 1
listen: "127.0.0.1:8080"
tpm: "simulator"
state: state
signed-policy: policy.signed
tls:
  cert: tls.crt
  key: tls.key
