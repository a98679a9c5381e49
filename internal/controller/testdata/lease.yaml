# An agent's heartbeat in the first release, with every field of its report and of the hub's orders set.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: fleet-agent
  annotations:
    fleet.cattle.io/agent-report: >-
      {"namespace":"cattle-fleet-system","version":"v1.0.0","kubernetesVersion":"v1.35.0","nodes":3,"readyNodes":2,
      "image":"registry.example.com/fleet-agent:v1.0.1","upgrading":true,"upgradeFailure":"ImagePullBackOff",
      "shortCredential":true,"insecureSkipTLSVerify":true,"verificationDisabled":true,"ownTrustRules":true,"strict":true,
      "orphans":["fleet-default/shop-old"]}
    fleet.cattle.io/agent-orders: >-
      {"heartbeatSeconds":30,"ca":"944e060312d84de978da52f7fdf34d4e","image":"registry.example.com/fleet-agent:v1.0.1","fallback":true}
spec:
  holderIdentity: agent-1a2b3c4d5e6f
  leaseDurationSeconds: 90
  renewTime: "2026-12-25T08:00:00.000001Z"
