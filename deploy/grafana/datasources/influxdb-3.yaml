# The secret is a token. On InfluxDB 3 Core every token is an admin's: see docs/grafana.md.
apiVersion: 1
datasources:
  - name: piezowatch
    uid: piezowatch
    type: influxdb
    access: proxy
    url: $INFLUXDB_URL
    jsonData:
      dbName: piezowatch
      httpMode: POST
      timeInterval: 1m
      httpHeaderName1: Authorization
    secureJsonData:
      httpHeaderValue1: Bearer $INFLUXDB_READER_SECRET
