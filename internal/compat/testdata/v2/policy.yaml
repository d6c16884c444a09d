# An Argos policy. The argos commands that edit it keep your comments.
version: 1
# The lowest level accepted: development, host or measured.
level: development
# The software that a machine may run. Add more with `argos policy add`.
references:
  - name: programs-82f0e33f
    monitor: 82f038a56bef9f968a4468dbcfec5df961a04932f3271b0bbb905cf1f31bd0b1
    programs:
      - application: fhe
        digest: e33f33f0424f675e7a028c836493de3415b5e964e90336bb70f0bed5171b73c4
        args: [fhe]
      - application: pir
        digest: e33f33f0424f675e7a028c836493de3415b5e964e90336bb70f0bed5171b73c4
        args: [pir]
      - application: psi
        digest: e33f33f0424f675e7a028c836493de3415b5e964e90336bb70f0bed5171b73c4
        args: [psi]
# The TPMs that may attest. Add them with `argos enroll`.
machines:
  - name: tpm-2f8ec8b0
    ak: 0023000b00050472000000100018000b0003001000202a34a44cea957137a41c032bee3eaf7361b1f9f3c6491aff52bf48ef7b9d415c00200153329b32f2c296882d3b168ce0e8d117fcf41973a116b36f4000fe3ac28c68
    ek: f19cd0d7f79e3a0e3ae13958ce1009ab453d147c2164fa1ea8bc8ced5fd548fa
    tpm: virtual
    firmware:
      - bank: sha256
# The data that may be served. Add it with `argos policy pin`.
datasets: {}
