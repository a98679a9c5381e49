apiVersion: v1
kind: Secret
metadata:
    name: db
stringData:
    password: ENC[AES256_GCM,data:uddIworyneVPcS62qKUrnw==,iv:sMjDX64cAsSl/yei3PJHDvizwSyp42/WTjp6KJjM2pI=,tag:bC5E/5WhEsVLKhc1/vYUBA==,type:str]
sops:
    kms: []
    gcp_kms: []
    azure_kv: []
    hc_vault: []
    age:
        - recipient: age1mjtw5uca443h8hpuelsewmjec2wf4zg0u3dgzn4kd5w0shjlefwqmr7qhs
          enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBkMTVzZVd4aHl6aThjT3JU
            S1NmOWRWRG84Ym1yODFSUHRiaGQ2S002UWpjCnEydm1UL1RVTWEzTXRjRkhhU2Y1
            VTFNRWVDTjl6TThRK3ZNbE1URlFHbXMKLS0tIHF0Ym5TendWdW82ZHBkVXZJYXMr
            T3ZHaHYxZHh5ZE5ERTFicUJvTHF2R2MKYpH1PXk4KfU8ucEi/TdeFF8z/M/L8tpg
            092/C5W5Z/r6BpSCnJ6+9A7K5EUHDpP+wqqvwQGtiXLuGXmtOit52A==
            -----END AGE ENCRYPTED FILE-----
        - recipient: age1jw6f6p6tyjzwepy5aulyv7a7z8959a7cd339mnsqrvkzv9278ajs5fgsq0
          enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBBcjdpR1RWUzdXcUZrbGtV
            aUNDMTB5UUtKeEJ4KzI2UTdwbktnNkFEd0NBCjhLSDZJcGU0STJocmVaZDNuRWYv
            NXl5R2JRUzM0ZEo0Zlc4cmEyNjk2emcKLS0tIHpwakkzdHdoT3J1Z1JNbmFLUHFv
            SzlhN0pwRFZlNWh6dVNXdkZNZzFQb0UK69HhlEfn5/nE/uYclf1Odq/HNFYdykHE
            QKZkBPo91ixPSv8zJILhoaY6+1QugBtmTFCFjqMSAjx/E9PciGztgQ==
            -----END AGE ENCRYPTED FILE-----
    lastmodified: "2026-12-25T09:24:08Z"
    mac: ENC[AES256_GCM,data:xbzBOON9Chz16A9aiMLSJY/pR2KkFeRchj+qUiOFSXWKU2CQcLgrBc+d+SgJxjRvmGdbFOYYkHJPErux8f/z2PVwLJKwmy2eJZKvh8xhb8JYlzkTf40Pbm74EcAdx3+n+omjVSnTwZ4yHc6/WWhKRVXhUmqS8CL942NjWstlfH4=,iv:UdCXSk6AO9FDrZTmVfLF0RZjcGcg3Y3QlCJ+lTmMPIE=,tag:VMTId+nC+Iy6UND99u72gA==,type:str]
    pgp: []
    encrypted_regex: ^(data|stringData)$
    version: 3.9.0
---
apiVersion: v1
kind: ConfigMap
metadata:
    name: private
data:
    address: ENC[AES256_GCM,data:DJmjYNZTT+a11hp6WeNHeLOkaw==,iv:+kMOyI2qsbQl2pHo9ViXtIivjyKR9nf/uJQHo6yjEPo=,tag:mvcu9c5aeYFkM6qExT6zIg==,type:str]
sops:
    kms: []
    gcp_kms: []
    azure_kv: []
    hc_vault: []
    age:
        - recipient: age1mjtw5uca443h8hpuelsewmjec2wf4zg0u3dgzn4kd5w0shjlefwqmr7qhs
          enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBkMTVzZVd4aHl6aThjT3JU
            S1NmOWRWRG84Ym1yODFSUHRiaGQ2S002UWpjCnEydm1UL1RVTWEzTXRjRkhhU2Y1
            VTFNRWVDTjl6TThRK3ZNbE1URlFHbXMKLS0tIHF0Ym5TendWdW82ZHBkVXZJYXMr
            T3ZHaHYxZHh5ZE5ERTFicUJvTHF2R2MKYpH1PXk4KfU8ucEi/TdeFF8z/M/L8tpg
            092/C5W5Z/r6BpSCnJ6+9A7K5EUHDpP+wqqvwQGtiXLuGXmtOit52A==
            -----END AGE ENCRYPTED FILE-----
        - recipient: age1jw6f6p6tyjzwepy5aulyv7a7z8959a7cd339mnsqrvkzv9278ajs5fgsq0
          enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBBcjdpR1RWUzdXcUZrbGtV
            aUNDMTB5UUtKeEJ4KzI2UTdwbktnNkFEd0NBCjhLSDZJcGU0STJocmVaZDNuRWYv
            NXl5R2JRUzM0ZEo0Zlc4cmEyNjk2emcKLS0tIHpwakkzdHdoT3J1Z1JNbmFLUHFv
            SzlhN0pwRFZlNWh6dVNXdkZNZzFQb0UK69HhlEfn5/nE/uYclf1Odq/HNFYdykHE
            QKZkBPo91ixPSv8zJILhoaY6+1QugBtmTFCFjqMSAjx/E9PciGztgQ==
            -----END AGE ENCRYPTED FILE-----
    lastmodified: "2026-12-25T09:24:08Z"
    mac: ENC[AES256_GCM,data:xbzBOON9Chz16A9aiMLSJY/pR2KkFeRchj+qUiOFSXWKU2CQcLgrBc+d+SgJxjRvmGdbFOYYkHJPErux8f/z2PVwLJKwmy2eJZKvh8xhb8JYlzkTf40Pbm74EcAdx3+n+omjVSnTwZ4yHc6/WWhKRVXhUmqS8CL942NjWstlfH4=,iv:UdCXSk6AO9FDrZTmVfLF0RZjcGcg3Y3QlCJ+lTmMPIE=,tag:VMTId+nC+Iy6UND99u72gA==,type:str]
    pgp: []
    encrypted_regex: ^(data|stringData)$
    version: 3.9.0
