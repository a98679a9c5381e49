apiVersion: ENC[AES256_GCM,data:SqY=,iv:xrj3F/5ysGD8MYqrBkufjr9rRfRDwqITwBjDqXpWpSc=,tag:c0MLoQjcIv1kjWrOJq616w==,type:str]
kind: ENC[AES256_GCM,data:ydvB/42/P4pG,iv:Ei5Saqerx93MZpmubVaptyATt0c2u3AebfLanWuNLcI=,tag:yoAUCuuAtLsq5aw4Bz7J0w==,type:str]
metadata:
    name: ENC[AES256_GCM,data:wYB+QOI=,iv:MZttO+ipTLuJ16g5u+/tHspghYKxImYBvk35FXaZMS4=,tag:II274hwpNkdczKlHkgqB2g==,type:str]
data:
    password: ENC[AES256_GCM,data:cYQekI1QqLRJak9YvQ==,iv:cfIlkUDFPxKoSkhBG2gSKAPIPH/0e2In5fuhLOPEOoM=,tag:jWVv4syLDP/hVV+g+32ymg==,type:str]
sops:
    kms: []
    gcp_kms: []
    azure_kv: []
    hc_vault: []
    age:
        - recipient: age1jw6f6p6tyjzwepy5aulyv7a7z8959a7cd339mnsqrvkzv9278ajs5fgsq0
          enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBJbThNUSs3YTZueWtzdjdl
            SXFENjZXWGthaDhOMkhRSnlhbWQ2QXBqY3d3CjBpSDN6ZDhFT1hVNGdiRkdadU5S
            cisrZjliY0pzbTBGR3N0M1RBRzlBYmsKLS0tIEh0dVkxOTd0WXg2NDhnakZUSS9B
            cVM2TVc5bVcxUHcvYmFqdFRHZStVdHMKH+/I3KPDqaQfj4/9AjLK70kpMlk52QYs
            THO42wuIk/hgnXKAfqDTVZpmzvkMFVXZs6v/A9EMqJBrDrXHxAR+bw==
            -----END AGE ENCRYPTED FILE-----
    lastmodified: "2026-12-25T09:24:08Z"
    mac: ENC[AES256_GCM,data:VHc6Ae9dI8z9qUYqam/yXvR8QDmVfh1yUKDEvwPU+mWl60wdQzzWkNtp+T2/yx6WNbHHGTLRLbzLWMqSEd23t2kB/dY9ocnJQO5JdYRivdu9UK2dl7mPva+utfNw7aLeDClcG7V56DBtIKkk4jVzRXwXPl93QX+ok/bCQwa3lv0=,iv:EbzvQwJcmgyqrbwjTd6XOdZ7RmTZ0kXlmdoZyz+MJdc=,tag:JxjYmH24P4dl0dRMc9+Hig==,type:str]
    pgp: []
    unencrypted_suffix: _unencrypted
    version: 3.9.0
