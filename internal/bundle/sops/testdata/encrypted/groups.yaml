db:
    password: ENC[AES256_GCM,data:4eOWqC71Gnk1qhxj,iv:MGzHCucMvMTWrbD0Ufz/XjIm8N8kJMkLOPvI3N76oc4=,tag:H3JbAd69SBB1dYekmMoHnw==,type:str]
sops:
    shamir_threshold: 2
    key_groups:
        - hc_vault: []
          age:
            - recipient: age1jw6f6p6tyjzwepy5aulyv7a7z8959a7cd339mnsqrvkzv9278ajs5fgsq0
              enc: |
                -----BEGIN AGE ENCRYPTED FILE-----
                YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSB3TjZ3bU5IVTFMcENXSTJT
                czdvY2UvOUhPUm9lYmJnZ3AxOGhvcllqeEc0CmVCSFIrT1NOSG1uZ3M3YVJIcmtR
                aEg0eWdjR09ZOGJlWjdzZEtDNjBuUHMKLS0tICs1WGsxZnVUZFFYcVd1bkFlZzE3
                UEhLSk1zeG9aM3RsN3VIVEdmVDBMMzQK4F4C/KkX7MF4E1W0cIEVKdlCsWAyw0IO
                A8ZMB9d+oTGB+QCi/LHAuEHAW+DEuAFukjeWVSvUELhW0/2uHmOv4LE=
                -----END AGE ENCRYPTED FILE-----
        - hc_vault: []
          age:
            - recipient: age1mjtw5uca443h8hpuelsewmjec2wf4zg0u3dgzn4kd5w0shjlefwqmr7qhs
              enc: |
                -----BEGIN AGE ENCRYPTED FILE-----
                YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSAzUDJBYnlGUlRDWHd6S1ZF
                eHRiNTcxNXN6L05Yck9hTEYySnBKMmVXV2tJCkQ0RzVoengyMEVWakhabFd5b2R2
                anRJUVZ2clRwMXJ2Nm1KY0o2Tkp2enMKLS0tIEFxQ2NwSTZlcHZEWDVtQkNVbEZy
                Ymx1RFErK0ZOZXFWd0FjSmh6M3JWTkkKWQl3niV8UjckCmRuxvCA8YChuf1w8xwK
                TirZ4CqNRlff6KKw5UQhSD8tdIz4cJaB0fQ9XPpfzBIhAr1ZSnMCUkE=
                -----END AGE ENCRYPTED FILE-----
    kms: []
    gcp_kms: []
    azure_kv: []
    hc_vault: []
    age: []
    lastmodified: "2026-12-25T09:24:08Z"
    mac: ENC[AES256_GCM,data:/EDHBaa0H8VxoRnZR0nAu4rViggsdaPOnoLR/v1ro7L9l0Pqf2gBvb0f6i273WpvFg2Dvf0DGvCtqJ/0xhk5QCX5r92E9r97+c7q0iRWpokeVDSZAHs+M0/fNWLu6Kh9OtUPdhSs+P/5uW3TYZGRhDK7nYPlP4vQWDFacEnEWtg=,iv:Xo5PMKYxLVsTOhQlHASbePvm/mlF+b/fJaxso1BzVds=,tag:KS/bbHJtabISaA2ai9Oj0A==,type:str]
    pgp: []
    unencrypted_suffix: _unencrypted
    version: 3.9.0
