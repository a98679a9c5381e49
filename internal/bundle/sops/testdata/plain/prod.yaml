db:
  password: hunter2-prod
