db:
  password: "hunter2-${ .ClusterName }-{{ dev }}"
  port: 5432
  hosts:
    # The primary.
    - one.internal.example
tier: from-encrypted
