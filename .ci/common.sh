# Shared by the scripts in this folder: it moves to the repository and gives them a scratch folder.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# By its real path, since a version manager's links lead through a home folder that other users cannot read.
base_python=$("python$(<.python-version)" -c 'import os, sys; print(os.path.realpath(sys.executable))')

need_packages() {
    local states
    # The query fails for a package that it has never seen, and lists one that was removed.
    if states=$(dpkg-query --show --showformat='${Status}\n' "$@" 2>/dev/null) &&
        ! grep -qv 'ok installed' <<<"$states"; then
        return
    fi
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

# new_environment PYTHON NAME REQUIREMENT...: makes $scratch/NAME.
new_environment() {
    "$1" -m venv "$scratch/$2"
    "$scratch/$2/bin/pip" install --quiet "${@:3}"
}

# The first line that print_boxes.py prints names the variant and its instructions. The rest is the answers.
# record_boxes PYTHON
record_boxes() {
    cp .ci/print_boxes.py "$scratch"  # for a user who cannot read the repository
    "$1" .ci/print_boxes.py "$scratch/inputs" >"$scratch/expected"
}

# expect_boxes LABEL FIRST_LINE PYTHON...
expect_boxes() {
    "${@:3}" "$scratch/print_boxes.py" "$scratch/inputs" >"$scratch/found"
    diff <(echo "$2"; tail -n +2 "$scratch/expected") "$scratch/found"
    echo "same boxes: $1 ($2)"
}
