#!/bin/sh
# The Compose demo's operator. Every start gets a folder of its own, so no earlier result is replaced.
set -eu
out=/results/$(date -u +%Y%m%d-%H%M%S)

evenhand submit /own/train.toml --kit /own/kit --out "$out/run"
evenhand submit /own/plan.toml --kit /own/kit --out "$out/plan"

echo
echo "Both jobs are done. Their results are in $out. To copy them to this folder:"
echo "  docker compose cp demo:/results ."
