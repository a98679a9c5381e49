db:
    password: ENC[AES256_GCM,data:By9Q4upMFrbrx6zTiaVAYN0hWOVoP7Z/wX/Q7G2k/Yaj3rg=,iv:sZ5CcaMBvchdD91pYNmobm/mWbK3hn+v+5LD1KtbvvI=,tag:zF+hCRotvcC0sM8IMHdlEQ==,type:str]
    port: ENC[AES256_GCM,data:YkXIEw==,iv:IYCUymEbhxUhC++u23+Ya7HCKht7QXuRjZ8UjPWkjoQ=,tag:vCq1pJeRowaoZP2jw507Fg==,type:int]
    hosts:
        - ENC[AES256_GCM,data:D+WrFgTBNScf3GGTeA==,iv:vuEu9uqeZuRhlxc02QUmvCnZ05XwPKZ+2bUkOaPy59A=,tag:WyKxVfslF1qupySryw7mfw==,type:comment]
        - ENC[AES256_GCM,data:xcx9id0AjRrQSof2JBjuwC4Zhbw=,iv:RHxBGlsUQ6z0eRk0tZGwlir/ZUqmqoNVOxSpyRHehj4=,tag:yP0kHL009eHlV4tUWLHzTA==,type:str]
tier: ENC[AES256_GCM,data:JJiMeECVAn1Lv7hZrr0=,iv:Xynge9XP2lhPfG0XINJQbWuO+W6r4hj9G7mOV5wD3uw=,tag:HyinCD0CDK/NhME1gukamA==,type:str]
sops:
    kms: []
    gcp_kms: []
    azure_kv: []
    hc_vault: []
    age:
        - recipient: age1jw6f6p6tyjzwepy5aulyv7a7z8959a7cd339mnsqrvkzv9278ajs5fgsq0
          enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBCaEFpVVRodlRla2N0TmdS
            KzNnZzFkNFd0VkJyQUFxN0hqZVNVRzVvL1hNCkZwMWhBY2xxRmJhdWVIWVU2M0pa
            SHY4T0NJazd1RXh0MXVseVlQN0FDckEKLS0tIExKblFDWVBWeVB4NEI3dnUxaHNR
            MlU0QnpJZ3MzaG9LYXV6SEVUUG9MTGMKTmxI8wh1LTaHy0aGqdaj6lVUVl2mmUW8
            maduRWPraTSEsGvgH3CMqS/wmrIINdB+dfglM7+DlsYreZcy/eEGfw==
            -----END AGE ENCRYPTED FILE-----
    lastmodified: "2026-12-25T09:24:08Z"
    mac: ENC[AES256_GCM,data:8+TJkfKSWMM+RHYkFzXIyYtPaGR83ofWZYisKC3sYHUwOY439rls76PjQ9W+8YMDtk7p2o1LkVTnXvhYyypO/ktaumZXXAo7gtGbR3koy/PM0unn1Vd2MMf9c9Mj1XLHfka8yiwNQ6v9+5tNhlmJSTUIChPm2ocqGn3XU/IihSY=,iv:xXEoA3h+TyHbGR5QTF5yg5zAMwRyWHsEH4eWo7p6+/0=,tag:1tMjqsrNmJNDVC69fwg/SQ==,type:str]
    pgp: []
    unencrypted_suffix: _unencrypted
    version: 3.9.0
