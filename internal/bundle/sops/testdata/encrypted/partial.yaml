password: ENC[AES256_GCM,data:EwH0x18JgSoRjte5mN5m,iv:DrgEsG8Ze8qGlzdv6s8oArYcYqS40eupQoJptWPHe44=,tag:fHzK36gOKeDFwA8MGYww4w==,type:str]
open_unencrypted: visible
sops:
    kms: []
    gcp_kms: []
    azure_kv: []
    hc_vault: []
    age:
        - recipient: age1jw6f6p6tyjzwepy5aulyv7a7z8959a7cd339mnsqrvkzv9278ajs5fgsq0
          enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBjS3lBMndTNysyMG9vNGhs
            VVlOcFlGVVd1NU5RQ1Z6Ym9Xa2xHdDhaZXowCjRCblpkdkdibytXKzZuWnlvMFcv
            U3dZbXNhYWpVWVk4bVpoMXJXWkk5bVUKLS0tIGpLMGxsTHBmUjZtTDdEZkoyN0Zp
            VkRFdk5oL0dKdjRYQUtLSXpKNVFJTGsKkegu0cIlyeXW1uXBGkVMDC5fynebWS9H
            apjdLyzYqQVSLh5JNP5vazeC2zLEIygjPu5BsxxXkHq1gN+OTrKtuA==
            -----END AGE ENCRYPTED FILE-----
    lastmodified: "2026-12-25T09:24:08Z"
    mac: ENC[AES256_GCM,data:VJEsPcUXkFuJDoZUKJwww5EwDYS5/M90/XzYhTqiNoBgsjcR64WAkJ0hETFLamJYiyzJxXo2912DQNPaNhfZPo6KqMgZd3F21IZSC2fmGnbCQGTqfqmb239jiQrrO6tcGsWfcI6Sg7DBD0pwzOBm02guxl++lywm94SEtYVKupE=,iv:yDgmj7qB4PJDBZD+/iQpPTHNi3RVyO3+bfNYHda7xGM=,tag:HJkJVe5OIMr8swMLT5PPcQ==,type:str]
    pgp: []
    unencrypted_suffix: _unencrypted
    mac_only_encrypted: true
    version: 3.9.0
