#!/bin/sh
# Runs `evenhand consent` beside a site's file in its pod, and saves the outcome in the Secret site-kit.
#
#   consent.sh NAMESPACE job.toml [--allow COLUMN] [--withdraw]
#   consent.sh NAMESPACE /state/requests/RUN.json
#
# The job is a file on this machine or, if there is none, in the pod. No row and no key leaves the pod.
set -eu
[ $# -ge 2 ] || { echo "Usage: consent.sh NAMESPACE JOB [OPTION...]" >&2; exit 2; }
namespace=$1 job=$2 pod=evenhand-site-0
shift 2

in_pod() { kubectl exec --namespace "$namespace" "$pod" -- "$@"; }

# The pod cannot write to its kit, so the command works on a copy.
scratch=$(in_pod mktemp -d)
trap 'in_pod rm -r "$scratch"' EXIT
in_pod sh -c 'mkdir "$0/kit" && cp /own/kit/* "$0/kit"' "$scratch"
if [ -f "$job" ]; then
  copy=$scratch/$(basename "$job")
  kubectl exec --stdin --namespace "$namespace" "$pod" -- tee "$copy" <"$job" >/dev/null
  job=$copy
fi
in_pod evenhand consent "$job" --kit "$scratch/kit" --data /own/data/data.csv "$@"

# Prints a patch for each consent in which the copy differs from the kit, or nothing if none does.
differences() {
  in_pod python -c '
import base64, json, pathlib, sys
old, new = (
    {it.name: base64.b64encode(it.read_bytes()).decode() for it in pathlib.Path(kit).glob("consent-*")}
    for kit in sys.argv[1:]
)
if changes := {name: new.get(name) for name in old | new if old.get(name) != new.get(name)}:
    print(json.dumps({"data": changes}))
' /own/kit "$scratch/kit"
}

patch=$(differences)
[ -n "$patch" ] || exit 0
echo "$patch" | kubectl patch secret site-kit --namespace "$namespace" --type merge --patch-file /dev/stdin
for _ in $(seq 60); do
  # Any change to a pod makes the kubelet refresh its volumes, which it otherwise does once a minute.
  kubectl annotate pod "$pod" --namespace "$namespace" --overwrite "evenhand/kit-changed=$(date +%s)" >/dev/null
  sleep 2
  patch=$(differences)
  [ -n "$patch" ] || { echo "The site now sees the change."; exit 0; }
done
echo "The Secret has changed, but the pod does not see that yet." >&2
exit 1
