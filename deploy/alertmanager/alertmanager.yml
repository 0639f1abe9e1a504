# Until `receiver` names another, alerts reach nobody. See docs/monitoring.md.
route:
  receiver: nobody
  group_by: [alertname]  # one message for all the series that share an alert
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 12h

receivers:
  - name: nobody

  - name: webhook
    webhook_configs:
      - url: https://hooks.example.org/bone

  - name: mail
    email_configs:
      - to: operators@example.org
        from: bone@example.org
        smarthost: smtp.example.org:587
        auth_username: bone@example.org
        auth_password: a-password
        send_resolved: true
