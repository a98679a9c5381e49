#!/bin/sh
# Makes encrypted/ from plain/ with the stock sops. The files there are from version 3.9.0:
#   go install github.com/getsops/sops/v3/cmd/sops@v3.9.0
# The two keys are from age-keygen, and protect nothing else.
set -eu
cd "$(dirname "$0")"
export SOPS_DISABLE_VERSION_CHECK=true
dev=$(sed -n 's/^# public key: //p' dev.agekey)
prod=$(sed -n 's/^# public key: //p' prod.agekey)
config=$(mktemp)
trap 'rm "$config"' EXIT
cat >"$config" <<END
creation_rules:
  - {path_regex: secrets.yaml, age: "$prod,$dev", encrypted_regex: "^(data|stringData)$"}
  - {path_regex: prod.yaml, age: $prod}
  - {path_regex: partial.yaml, age: $dev, mac_only_encrypted: true}
  - {path_regex: groups.yaml, key_groups: [{age: [$dev]}, {age: [$prod]}]}
  - {age: $dev}
END
for file in plain/*; do
  sops --disable-version-check --config "$config" --encrypt "$file" >"encrypted/${file#plain/}"
done
