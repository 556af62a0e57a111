#!/bin/sh
# After learn.sh: starts that model warm on Kafka, feeds it a new day and shows it, until Ctrl-C.
# usage: serve.sh BROKER [DASHBOARD_PORT]
set -eu
broker=$1

bayestream state import valve.model --config valve.toml --bootstrap-server "$broker"

bayestream run valve.toml --bootstrap-server "$broker" &
worker=$!
bayestream dashboard valve.toml --bootstrap-server "$broker" --port "${2:-8050}" &
dashboard=$!
trap 'kill $worker $dashboard; wait' EXIT
trap exit INT TERM

python "$(dirname "$0")/simulate.py" 2 > today.csv
bayestream feed today.csv --config valve.toml --bootstrap-server "$broker" --rate "${RATE:-50}"
wait
