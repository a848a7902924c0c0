# Use one of the three. Grafana reads each name after a dollar sign from its environment.
apiVersion: 1
datasources:
  - name: piezowatch
    uid: piezowatch
    type: influxdb
    access: proxy
    url: $INFLUXDB_URL
    user: grafana
    jsonData:
      dbName: piezowatch
      httpMode: POST
      timeInterval: 1m
    secureJsonData:
      password: $INFLUXDB_READER_SECRET
