db:
    password: ENC[AES256_GCM,data:ySQWaxZFe/QyFW0o,iv:nee6C/572YSWujdJUsj6gUIZB+sovGd3iTab8uqvLsg=,tag:YAC6fZtRReg836WWCFMNLw==,type:str]
sops:
    kms: []
    gcp_kms: []
    azure_kv: []
    hc_vault: []
    age:
        - recipient: age1mjtw5uca443h8hpuelsewmjec2wf4zg0u3dgzn4kd5w0shjlefwqmr7qhs
          enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBWNFQzSGNHZjF4b3R6L09Q
            SDdFT0o5eGZXeitTTHdXU2hXVUlaS2kxUmtVCmpTRXBmS3dIbVM2cGhNbFAzNHFr
            NzNzMjhrNGY3NWxmQVJybjliQlFnMlUKLS0tIGNNek5pL3h1US9JUVNNREJZdTEw
            YmE0bm1YTWxNc0pORUptaG5TWEphNjQKMWaXbK3sm1oDH5woxRQMiqW9kFO8EPK9
            5NyeB+AyOqUmstvUh7y1SX5akaYOh5bLtEMtB+YIWIGGWh1P9F52Uw==
            -----END AGE ENCRYPTED FILE-----
    lastmodified: "2026-12-25T09:24:08Z"
    mac: ENC[AES256_GCM,data:dDWNtvW98zP4/inFzSaC3yTXuXNhapLDjY+bVAWty0+IG5pqAHt9hSHLKds+U79QQKL2WiSjeAkamAZozbPmR5IX3bwkUJyRnUro1nKkqP4cpO/KO/JVHPccF9Ep4GhE0pe4qr1cUTK3C0ls/4K5z42QTPAwjHy895IoyHMRW90=,iv:AX5e1WA+NOMr8DOCc4U+/TruEhR2mbeTZfmNUvCG/Es=,tag:TYzsLiZWyt0UTK4YPz/Ntw==,type:str]
    pgp: []
    unencrypted_suffix: _unencrypted
    version: 3.9.0
