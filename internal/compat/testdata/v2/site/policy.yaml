# An Argos policy. The argos commands that edit it keep your comments.
version: 1
auditor: auditor+314d476f+ASUAtn+hga/U7oEWhUb31wdcGuigr+h4SF1jfS96ijdp
serial: 1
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
  - name: tpm-94dbccd3
    ak: 0023000b00050472000000100018000b0003001000206c0385fb381058960611c63ba4510056ddfbf5c1729bb2a76e463fd6d584da24002045aa65a7233de515fb2ce5baf9c4b071a1011a59508b4d88e825d2ca26df1a5f
    ek: c07bead7be37612a1565ae334c14c597ec10458a6ba1a36ad6cfb3d426ecfd29
    tpm: virtual
    firmware:
      - bank: sha256
# The data that may be served. Add it with `argos policy pin`.
datasets:
  staff:
    publisher: publisher+7f96e7b8+AfxalNkJhE94WAt1awZ7qqSUxKNeNWbaufvTr6261NUC
