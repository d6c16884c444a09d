# An Argos policy. The argos commands that edit it keep your comments.
version: 1
# The lowest level accepted: development, host or measured.
level: development
# The software that a machine may run. Add more with `argos policy add`.
references:
  - name: programs-54efe960
    monitor: 54ef6eab6d9d74c683406e9ff013976d9665cc7e5da12a2d9a219d8d6d7035a7
    programs:
      - application: fhe
        digest: e96081b4860ed136f6d67fd1dd819ec565d0e1cf88a484ff195a913c0cb79d8c
        args: [fhe]
      - application: pir
        digest: e96081b4860ed136f6d67fd1dd819ec565d0e1cf88a484ff195a913c0cb79d8c
        args: [pir]
      - application: psi
        digest: e96081b4860ed136f6d67fd1dd819ec565d0e1cf88a484ff195a913c0cb79d8c
        args: [psi]
# The TPMs that may attest. Add them with `argos enroll`.
machines:
  - name: tpm-842ddfac
    ak: 0023000b00050472000000100018000b00030010002063590c690a14becf58e4b9cd393eafaf94de7b15ae6b645dfa7ac66996a24e31002079225270b155451c13a56c8f9a37837afc8eb2f3bf39fe4d426d0b7bdbab4c89
    ek: 2b2a7f5c5ae1b989293361602beda9f860d9c53a7dc1a3eb6f6d1d9f1284196e
    tpm: virtual
    firmware:
      - bank: sha256
# The data that may be served. Add it with `argos policy pin`.
datasets:
  blocks:
    commitment: 8f87c50ebecf2b64982558819a875f08c79c55f42cae44cd553ca483a7c65550
  breached:
    commitment: 4378cf1a11896cf8666cd2577ee65b693bd89249c36f4b128f090852dda4ff87
  points:
    commitment: 99931cb50f6850714420c1b41a642a00d53825c6c18c5310b1ab61c4e4da7ce0
  risk:
    commitment: eefa5f7f5cc32c541dcc7b230db8ae22744be49a2dfd62fa4135d0670510692b
