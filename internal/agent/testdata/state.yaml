# Version 1 of an agent's state. Every later agent must read it.
apiVersion: v1
kind: Secret
metadata: {name: fleet-agent, namespace: $NS-system}
stringData:
  state: >-
    {"version":1,"credential":{"apiServerURL":"https://hub.example.com:6443","apiServerCA":"the hub's certificates",
    "registrationNamespace":"cattle-fleet-clusters-system","namespace":"cluster-fleet-default-edge-1a2b3c4d5e6f",
    "cluster":"fleet-default/edge","token":"a token","issued":"2026-12-25T08:00:00Z","expires":"2027-12-25T08:00:00Z"}}
