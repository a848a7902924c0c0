# For InfluxDB 2.4 or later, which answers InfluxQL unaided. The secret is a token that may read the bucket piezowatch.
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
      httpHeaderValue1: Token $INFLUXDB_READER_SECRET
