#ENC[AES256_GCM,data:WZxpK+bF2gnKaBQDBwcEZwUxb7tJ4w==,iv:83qwgbD63FKRH88QJudKqUZfOpvXZmPQWDAKhuJsa6A=,tag:PNQrYSpuOBAUN5TO+wElcw==,type:comment]
text: ENC[AES256_GCM,data:RELHrWYZljtuBbR0qA==,iv:rYZmA4PRymRCYQAANQs/wQz1ixMGjbptHfXQSdwewLs=,tag:Vzl2cUDLyEXI0TlhYtfC4g==,type:str]
word: ENC[AES256_GCM,data:ZJs=,iv:ViUdUg6rdqSmf6fqbV5L3eyaUEKy/9eQE6kt+pxOQew=,tag:l4TCIFhG736SW+MD6o2NqA==,type:str]
digits: ENC[AES256_GCM,data:mg+ZyA==,iv:XCpkpq38GFqoOBIe/7rR7VGmcuPNf9uaaS8dE+ZkAe0=,tag:TWTPidaitMVLRPtAiKdOJw==,type:str]
empty: ""
nothing: null
integer: ENC[AES256_GCM,data:hLb1ABOjJ9m8WcpIpxS6JQ==,iv:lNSIWUGn2l1yJYuORDCmo2PZ9h/iNgdw919eZI2iBtE=,tag:atCltc7Ioj9k7lgbDuOK0A==,type:int]
negative: ENC[AES256_GCM,data:1PA=,iv:MVcz8yJSenlsglg46HfNmHSKEGpkjM5wOnEU5cC7wmo=,tag:DlY5eolQcZCvEDiBeX856A==,type:int]
fraction: ENC[AES256_GCM,data:BQCb,iv:L0aCBkc0ZpTzwO3692qzzN18gxxQNFigixxXUbct14g=,tag:Fo6MZGLP8paGVlUNclTUZA==,type:float]
flag: ENC[AES256_GCM,data:sBWnUA==,iv:DrA5VXApmUlxxCWEPGQHkRE8CjAQ43wEuGULNi/pzbY=,tag:JZfXVDpT60rEz89cgHCS/A==,type:bool]
lines: ENC[AES256_GCM,data:rCt7QrOPMS/kodPfCpFnofl/iLmvizCWPk5UzKHOAg==,iv:2sFSNkns7mZkB3QosT/0yruSuHsMwRSbwL6CPHoGU1c=,tag:I/X2f8zaEoDEFgxT2UKyoQ==,type:str]
list:
    - ENC[AES256_GCM,data:G2aiXBGN06/ob8X7+4moEKw7LCr3,iv:SjTyPm/8M8PGnNA7vs9wdufmVzdZTUlJPqqUU2JLuIw=,tag:hlpgSRTTWdoQCzTlx3zR8w==,type:comment]
    - ENC[AES256_GCM,data:WgZk,iv:nh4hg7+/oT+r2g0M2ubBQnKei5VwPo8mve/FVC33Lq8=,tag:4EWK6eqB72hj0Zwz22Z5Wg==,type:str]
    - ENC[AES256_GCM,data:DQ==,iv:Sc4KMm/3iRHZLufBAV1dyBfOOEBwTJtVErT6jReFQxs=,tag:ImjRtGBp5Yv6wXw28EzuFA==,type:int]
    - nested:
        deep:
            - ENC[AES256_GCM,data:4A==,iv:VPS3439fl98MvzO71SSGZMJQnkzn93AnbTje9tZndAw=,tag:D71S9ngRwcBPD2LJsn/xyg==,type:str]
            - ENC[AES256_GCM,data:UI8bZQM=,iv:0SBksvVipk1ZANcou2ruU7QFTgpEuNmra7TwODVtBVE=,tag:8rl/GACtfvk/7GrPRCU0LA==,type:bool]
none: []
open_unencrypted:
    text: visible
    fraction: 2.5
    flag: false
    nothing: null
sops:
    kms: []
    gcp_kms: []
    azure_kv: []
    hc_vault: []
    age:
        - recipient: age1jw6f6p6tyjzwepy5aulyv7a7z8959a7cd339mnsqrvkzv9278ajs5fgsq0
          enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSArSUEvTy92ZGloais2MGU2
            RjlYQ1JyRC9xcXNZN3diUzdmOUYySEhHWlNJClhXcGFwSlVTek84WThrUkNkWlhk
            VmtGcmFGZzc3c0hzcXFnaTdBNnZRU2sKLS0tIDdjYnJjN1dEdFJXMzBZSXFsL0cz
            VS9DSzVQMW1qWG0xeXc5eUppbkFqYUEKUmPridz7qMRVFuGyVYw82lLvil8dqbQP
            UD1Y5bDiNmdepotLsnEOt78ANfnKmOjah6VWqffvQL53qubuT0u9mg==
            -----END AGE ENCRYPTED FILE-----
    lastmodified: "2026-12-25T09:24:08Z"
    mac: ENC[AES256_GCM,data:Lw9qgclTAZtUJe1MXa4KP42U/yPQ2fTA/H88uxjSKRMWLnCJodn/R/IpFKTfFyrltNiwBoe4E1cJtd5q8gMEHnih9wqXgt/KzyfG0ok5G0eIlg3tR7p3KM0YIr7xdFYTJeXBvalRTB7pakai6QgXPSw3VKgZIju+gZFH7stzW9Y=,iv:j28k8X9e8/U0qDxsS0A58BrWhy07pC7Vuki0lr3UbQE=,tag:4lUj5Y5zIZrF8uag02gcdg==,type:str]
    pgp: []
    unencrypted_suffix: _unencrypted
    version: 3.9.0
