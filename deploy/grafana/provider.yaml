# For provisioning/dashboards: where Grafana finds the dashboards.
apiVersion: 1
providers:
  - name: piezowatch
    folder: piezowatch
    type: file
    options:
      path: /etc/grafana/piezowatch
