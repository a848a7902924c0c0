# An example: a webhook, such as a topic of the ntfy app. Any of Grafana's types will do under the same name.
# There are no `policies` here, since they would replace your whole notification tree: each rule names this receiver.
apiVersion: 1
contactPoints:
  - orgId: 1
    name: piezowatch
    receivers:
      - uid: piezowatch-webhook
        type: webhook
        settings:
          url: $NOTIFY_URL
          httpMethod: POST
