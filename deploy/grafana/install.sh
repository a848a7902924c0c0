#!/bin/bash
# Copies the data source, dashboards and alert rules into a Grafana that you already run.
set -euo pipefail

[[ ${1:-} =~ ^[123]$ && $# -le 2 ]] || {
    echo "Usage: install.sh INFLUXDB_VERSION [FOLDER]    the version is 1, 2 or 3; the folder /etc/grafana" >&2
    exit 2
}
version=$1 grafana=$(realpath -m "${2:-/etc/grafana}")
cd "$(dirname "$0")"

put() { install -D -m 644 /dev/stdin "$grafana/$1"; }

put provisioning/datasources/piezowatch.yaml <"datasources/influxdb-$version.yaml"
provider=$(<provider.yaml)
echo "${provider/\/etc\/grafana/"$grafana"}" | put provisioning/dashboards/piezowatch.yaml
put provisioning/alerting/piezowatch-rules.yaml <alerting/rules.yaml
# The contact point is an example, and yours from the first time on.
contact=provisioning/alerting/piezowatch-contact-point.yaml
[[ -e $grafana/$contact ]] || put $contact <alerting/contact-point.yaml

# InfluxDB 3 Core fails a query that spans more than about 72 hours.
ranges=""
[[ $version != 3 ]] || ranges='s/"from": "now-[0-9]+[dwMy]"/"from": "now-70h"/'
for dashboard in dashboards/*.json; do
    sed -E "$ranges" "$dashboard" | put "piezowatch/${dashboard#*/}"
done
echo "Set INFLUXDB_URL, INFLUXDB_READER_SECRET and NOTIFY_URL in Grafana's environment, and restart it."
