version: 2
level: measured
references:
  - name: v1
    image:
      pcrs:
        4: e72a642a0f78a93fce749cf65aa1e9fa28221611b70953217eecc428cf945026
        9: dcd023476f57324677c1f1fe357d228f108f36f64c71028745877fa57719e725
        11: f6bff2e0342becaa0e3fac2c4f3b4105786d567b6b489d4ec31c82ec0a2ccf1c
        12: "0000000000000000000000000000000000000000000000000000000000000000"
        13: "0000000000000000000000000000000000000000000000000000000000000000"
      applications:
        - 6105d6cc76af400325e94d588ce511be5bfdbb73b437dc51eca43917d7a43e3d
        - 6923dd1bc0460082c5d55a831908c24a282860b7f1cd6c2b79cf1bc8857c639c
    programs:
      - application: fhe
        digest: 57ff29e143472ba4b7243fdbdb8dcb171003cd7814acf9dd3d5787dcc3ad6cc5
        args: [fhe]
  - name: v1+secure-boot
    image:
      pcrs:
        4: 255c4c88e24f9e6e262a5cbc898b9659a26c0a3da0ecc9576926b1c7292631b7
        9: dcd023476f57324677c1f1fe357d228f108f36f64c71028745877fa57719e725
        11: f6bff2e0342becaa0e3fac2c4f3b4105786d567b6b489d4ec31c82ec0a2ccf1c
        12: "0000000000000000000000000000000000000000000000000000000000000000"
        13: "0000000000000000000000000000000000000000000000000000000000000000"
      applications:
        - 6105d6cc76af400325e94d588ce511be5bfdbb73b437dc51eca43917d7a43e3d
    programs:
      - application: fhe
        digest: 57ff29e143472ba4b7243fdbdb8dcb171003cd7814acf9dd3d5787dcc3ad6cc5
        args: [fhe]
machines:
  - name: tpm-a571b8ef
    ak: 0023000b00050472000000100018000b00030010002030a2ef9f8eb271774bfe101f971ecdf37fa8f7956b9f8efadb131db8b474346400204f7500932efd750f6d4e7720401c12779f74df47b0462ad9d7195da3ade8cdd5
    ek: 64f10f2308b5f28c999d0751b1da462879a596909501432bc509a20f05c166c4
    tpm: virtual
    certified-by: the auditor's own copy of the EK; confirmed by code
    ek-confirmed: true
    ek-given: true
    firmware:
      - bank: sha256
        pcrs:
          0: 706af820e4943fbe92ab9a689bc4d359502fcde036d6d427f35eed29fddf0d3d
          2: 3d458cfe55cc03ea1f443f1562beec8df51c75e14a9fcf9a7234a13f198e7969
          7: cd6c8e9518de6bcc352be637320993721ce3adbe1c3c8ed948d856156ef1c1f6
        pcr4-before-image: 7a94ffe8a7729a566d3d3c577fcb4b6b1e671f31540375f80eae6382ab785e35
        expires: "2026-12-27T12:34:51Z"
      - bank: sha256
        pcrs:
          0: 706af820e4943fbe92ab9a689bc4d359502fcde036d6d427f35eed29fddf0d3d
          2: 957baa7916e7871c3a133639f1c6a5fe39129b6b0c6791c6b09825a49ffae41f
          7: 29a49bf98d5bd8d50efd108dc2a6e117e0a98c7aca8eba130bbd64ab4bb4a542
        pcr4-before-image: 7a94ffe8a7729a566d3d3c577fcb4b6b1e671f31540375f80eae6382ab785e35
        allowed-events:
          - pcr: 2
            digest: 1a0806c20104d3461d8ede70362f16734dbd6a17db24005d1841a7387c9b2405
          - pcr: 7
            digest: 019537eeff4f1858181e09d26faa59a5ad3a9d8eef3d1bbbb35288e0e16d656c
            name: DMA protection is off
datasets: {}
