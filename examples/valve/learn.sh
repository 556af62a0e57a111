#!/bin/sh
# From a logger's file to a configuration, a backtest and a trained model, in the current folder.
set -eu
here=$(dirname "$0")

python "$here/simulate.py" 1 > history.csv

# init ends with a loss table to fill in. Ours takes its place.
bayestream init history.csv --label anomaly > draft.toml
sed '/^# What each action costs/,$d' draft.toml | cat - "$here/loss.toml" > valve.toml

bayestream backtest history.csv --config valve.toml --label-delay 50 --report report.html

bayestream run valve.toml --input history.csv --state learned > decisions.jsonl
bayestream state export valve.model --state learned
